/* The formats whose records are lines of InfluxDB's protocol. */
#pragma once

#include "exporters/push/format.h"

extern const struct push_format influx_v1_format, influx_v2_format, influx_v3_format,
    clustercockpit_format;
