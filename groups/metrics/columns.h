/* A group's rows as LIKWID shows them: one value for each CPU of a list. */
#pragma once

#include "groups/counting/counts.h"

struct columns {
    const struct group *group;
    const struct counts *counts;
    const int *cpus;
    size_t count;
};

/* CPUs start and stop one after another, so each has its own runtime. NaN if nothing ran there. */
double columns_seconds(const struct columns *columns, int cpu);
/* Fills in an event's or a metric's value for each column; NaN is unknown. */
int columns_evaluate(const struct columns *columns, const struct metric *row, double *values,
                     struct error *err);
/* One of those values. For a shared row, the machine's topology must be loaded. */
double columns_value(const struct columns *columns, const struct metric *row, size_t column);
