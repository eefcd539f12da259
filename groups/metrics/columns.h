/* A group's rows as LIKWID shows them: one value for each CPU or GPU of a list. */
#pragma once

#include "groups/counting/counts.h"
#include "groups/metrics/marker_file.h"

/* A column of which only the event rows are kept: a region's, or a GPU's. A shared event stands in
 * one column of the CPUs that share it, and 0 in the others. */
struct column_events {
    double seconds;
    const double *values; /* by event row; NaN is unknown */
};

struct columns {
    const struct group *group;
    struct machine *machine; /* NULL for GPUs */
    const int *cpus;         /* online; or the numbers of GPUs */
    size_t count;
    const struct counts *counts;        /* of a session; or else */
    const struct column_events *events; /* by column */
};

/* Gives columns that have a group and a machine the region's CPUs and events, which they borrow.
 * -EINVAL: the region does not fit those two. */
int columns_take_region(struct columns *columns, const struct marker_region *region,
                        struct arena *arena, struct error *err);

/* CPUs start and stop one after another, so each has its own runtime. NaN if nothing ran there. */
double columns_seconds(const struct columns *columns, size_t column);
/* An event's or a metric's value; NaN is unknown. Does not allocate. */
double columns_value(const struct columns *columns, const struct metric *row, size_t column);

/* The topology is there, since resolving a shared event loads it. */
static inline bool columns_share(const struct columns *columns, enum domain domain, size_t a,
                                 size_t b)
{
    const struct cpu_place *places = columns->machine->topology.places;

    return places[columns->cpus[a]].index[domain] == places[columns->cpus[b]].index[domain];
}
