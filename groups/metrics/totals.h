/* A group's metrics from the values of its event rows, which is all that is kept of a region of the
 * Marker API. It needs no plan and no counter. */
#pragma once

#include "groups/group.h"

struct total {
    int cpu; /* online */
    double seconds;
    const double *events; /* by event row; NaN is unknown */
};

/* A shared event stands in one column of the CPUs that share it, and 0 in the others. */
struct totals {
    const struct group *group;
    struct machine *machine;
    const struct total *columns;
    size_t count;
};

/* Fails unless such a column fits the group and the machine. Loads what evaluating needs. */
int totals_check(const struct totals *totals, int cpu, size_t event_count, struct error *err);
/* By the rules of columns_evaluate(). NaN is unknown. Does not allocate. */
double totals_evaluate(const struct totals *totals, const struct metric *metric, size_t column);
/* An event row that the metric needs and that is unknown in the column, or NULL. */
const struct metric *totals_unknown_event(const struct totals *totals, const struct metric *metric,
                                          size_t column);
/* True if the metric needs an event that has no row. */
bool totals_lack_row(const struct totals *totals, const struct metric *metric, size_t column);

/* For an event row that is a share: the row of its whole, or itself if that has none. Else -1. */
int totals_whole_row(const struct group *group, size_t row);
