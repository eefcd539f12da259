/* A sink's own copy of its settings. */
#pragma once

#include "common/arena.h"
#include "common/endpoints.h"

/* Makes the settings point only into the arena. False when memory runs out. */
bool sink_settings_detach(struct sink_settings *settings, struct arena *arena);
