/* Copying, comparing and checking a sink's settings. */
#pragma once

#include "common/arena.h"
#include "common/endpoints.h"
#include "common/error.h"

/* Makes the settings point only into the arena. False when memory runs out. */
bool sink_settings_detach(struct sink_settings *settings, struct arena *arena);
bool sink_settings_equal(const struct sink_settings *a, const struct sink_settings *b);
bool sink_settings_share_spool(const struct sink_settings *a, const struct sink_settings *b);
/* Reads the token, password and CA as a request would. */
int sink_settings_check_files(const struct sink_settings *settings, struct error *err);
