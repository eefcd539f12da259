/* The series name of a user's metric. docs/reference/metrics.md states the rule. */
#pragma once

#include "common/arena.h"

struct derived_name {
    const char *name; /* NULL when memory runs out */
    double scale;     /* to base units */
    bool intensive;   /* its unit, such as % or Hz, makes no sense added over CPUs */
};

/* Group LOOP and "Data rate [MBytes/s]" give "loop_data_rate_bytes_per_second" and a scale of 1e6.
 * The group may be empty. */
struct derived_name metric_name_derive(struct arena *arena, const char *group, const char *text);
