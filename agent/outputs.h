/* What a meter's groups export: each name once, however many groups derive it. */
#pragma once

#include "agent/meter.h"
#include "agent/quantities.h"

struct output {
    struct quantity quantity;
    const struct metric *parts[2]; /* added together; the second may be NULL */
    double scale;
    bool per_cpu_in_full; /* asked for per CPU, and so with its total there too */
};

struct outputs {
    struct output *items;
    size_t count, capacity;
};

/* Leaves out what the plan cannot count. Checks the config's cpu_metrics, and sets `per_cpu`. */
int outputs_select(struct outputs *outputs, const struct meter *meter, const struct config *config,
                   struct error *err);

/* The name of a group's export, before clashes are settled; NULL when memory runs out. */
const char *output_name(struct arena *arena, const struct group *group, const struct metric *metric,
                        double *scale);
