/* Tells the log what is measured, what is not and why: once, and again when that changes. */
#pragma once

#include "agent/cpu_counters.h"

/* Zeroed means that nothing has been said. */
struct health_log {
    struct arena arena;
    struct map states; /* by group name */
};

/* The CPU, the mistakes in group files, and the metrics that a working group lacks. */
void health_log_introduce(const struct cpu_counters *cpu_counters);
/* Warns of a LIKWID-style file that takes the place of one of our groups. */
void health_log_hidden_groups(const struct cpu_counters *cpu_counters);
void health_log_update(struct health_log *log, const struct cpu_counters *cpu_counters);
