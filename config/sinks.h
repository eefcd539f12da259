/* The keys of one entry under influxdb or remote_write. */
#pragma once

#include "config/values.h"

extern const char *const sink_api_names[];
extern const struct key sink_keys[];
