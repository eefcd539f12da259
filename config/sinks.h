/* The keys of one entry under influxdb or remote_write. */
#pragma once

#include "common/endpoints.h"
#include "config/values.h"

extern const struct sink_settings sink_defaults;
extern const char *const sink_api_names[];
extern const struct key sink_keys[];

/* Checks that an entry's keys go together, and gives it its name. */
int sink_complete(const struct config_reading *reading, const struct node *entry,
                  struct sink_settings *sink);
