/* The series name of a user's metric. docs/metrics.md states the rule. */
#pragma once

#include "common/arena.h"

/* Group LOOP and "Data rate [MBytes/s]" give "loop_data_rate_bytes_per_second" and a scale of 1e6.
 * The group may be empty. NULL when memory runs out. */
const char *metric_name_derive(struct arena *arena, const char *group, const char *text,
                               double *scale);
