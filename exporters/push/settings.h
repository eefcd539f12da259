/* Comparing and checking a sink's settings. */
#pragma once

#include "common/endpoints.h"
#include "common/error.h"

bool sink_settings_equal(const struct sink_settings *a, const struct sink_settings *b);
bool sink_settings_share_spool(const struct sink_settings *a, const struct sink_settings *b);
/* Reads the token, password and CA as a request would. */
int sink_settings_check_files(const struct sink_settings *settings, struct error *err);
