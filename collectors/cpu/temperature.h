/* A CPU's temperature, from the coretemp and k10temp drivers. */
#pragma once

#include "collectors/cpu/topology.h"
#include "common/os/system_ops.h"

/* Its core's on Intel, and its socket's on AMD. -ENOENT if no driver has a sensor for it. */
int temperature_read(const struct system_ops *os, const struct topology *topology, int cpu,
                     int64_t *millidegrees);
