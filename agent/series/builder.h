/* Declares the series that last as long as a plan. Those that come and go are in part.h. */
#pragma once

#include "agent/cpu_counters.h"

/* The values of counters, by series. They outlive plans and layouts, so that nothing resets. */
struct running_totals {
    struct arena arena;
    struct map values;
};

struct running_total {
    int series;
    double *value; /* NaN until something is added */
};

/* A failure is remembered, and makes later calls do nothing: check `failed` once, at the end. */
struct series_builder {
    const struct cpu_counters *cpu_counters;
    const struct config *config;
    struct arena *arena; /* lives as long as the CPU counters */
    struct layout *layout;
    struct running_totals *totals;
    bool failed;
};

struct labels {
    struct label items[6];
    size_t count;
};

static inline struct labels labels_with(struct labels labels, const char *key, const char *value)
{
    labels.items[labels.count++] = (struct label){ key, value };
    return labels;
}

/* Where that series' total is kept. NULL when memory runs out. */
double *running_totals_find(struct running_totals *totals, const struct family *family,
                            const struct labels *labels);

int builder_add(struct series_builder *builder, struct family family, const struct labels *labels);
struct running_total builder_add_total(struct series_builder *builder, struct family family,
                                       const struct labels *labels);
/* Text and zeroed memory that live as long as the CPU counters. After a failure: "", and NULL. */
const char *builder_number(struct series_builder *builder, int number);
const char *builder_text(struct series_builder *builder, const char *allocated);
void *builder_array(struct series_builder *builder, size_t count, size_t size);

/* An unknown amount leaves the total as it is. */
void total_add(const struct running_total *total, double amount, struct snapshot *snapshot);
