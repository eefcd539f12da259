/* What a CPU counters's groups export: each name once, however many groups derive it. */
#pragma once

#include "agent/cpu_counters.h"
#include "agent/series/quantities.h"
#include "groups/metrics/evaluate.h"

struct output {
    struct quantity quantity;
    const struct metric *parts[2]; /* added together; the second may be NULL */
    double scale;
    bool finest_only;     /* neither a sum nor a ratio, so it has no value at a wider scope */
    bool is_amount;       /* not a rate: it has a total, and no gauge */
    bool per_cpu_in_full; /* asked for per CPU, and so with its total there too */
};

struct outputs {
    struct output *items;
    size_t count, capacity;
};

/* Leaves out what the plan cannot count. Checks the config's cpu_metrics, and sets `per_cpu`. */
int outputs_select(struct outputs *outputs, const struct cpu_counters *cpu_counters,
                   const struct config *config, struct error *err);

/* By the name of its quantity; NULL if there is none. */
struct output *outputs_find(const struct outputs *outputs, const char *name);
/* As metric_evaluate(), in base units. */
double output_evaluate(const struct output *output, const struct counts *counts,
                       const struct scope *scope, const double variables[VARIABLE_COUNT]);

/* One export of a group, before clashes are settled. Returns false when memory runs out. */
bool output_describe(struct output *output, struct arena *arena, const struct group *group,
                     const struct metric *metric);
