/* Metrics from counts, for any set of CPUs. Nothing here allocates. */
#pragma once

#include "groups/counting/counts.h"

/* A weight above 0 for each CPU, and their sums. */
struct weights {
    double *of_cpu;                  /* by its number */
    double *of_domain[DOMAIN_COUNT]; /* by its index */
};

struct scope {
    const int *cpus;
    size_t count;
    /* May be NULL. With weights, the scope gets only a share of a shared counter: the weight of its
     * own CPUs there over that of all CPUs there. */
    const struct weights *weights;
};

/* Each count becomes a rate over its own running time; the rates are added over the scope, a shared
 * counter once; and the formula sees those sums times variables[VAR_TIME]. NaN means unknown: a
 * sum needs every CPU of the scope, and a ratio uses those that were measured. */
double metric_evaluate(const struct metric *metric, const struct counts *counts,
                       const struct scope *scope, const double variables[VARIABLE_COUNT]);

/* One counter at one CPU's PMU instance, added over its sources. */
struct term_reading {
    double count; /* unscaled */
    double on_seconds, counted_seconds;
};

struct term_reading term_read(const struct term *term, const struct counts *counts, int cpu);

/* The variant of the CPU's core type; for a metric of shared counters only, any that there is. */
const struct variant *metric_variant_at(const struct metric *metric, const struct machine *machine,
                                        int cpu);
