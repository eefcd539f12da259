/* CPUs as counting contexts: metrics from a session's counts. Nothing here allocates. */
#pragma once

#include "groups/counting/counts.h"
#include "groups/metrics/contexts.h"

struct cpu_contexts {
    struct contexts contexts;
    const struct counts *counts;
};

struct cpu_contexts cpu_contexts_of(const struct counts *counts);

/* By the rules of contexts_evaluate(). */
double metric_evaluate(const struct metric *metric, const struct counts *counts,
                       const struct scope *scope, const double variables[VARIABLE_COUNT]);

/* One counter at a CPU that has it, added over its sources. */
struct event_count term_read(const struct term *term, const struct counts *counts, int cpu);
