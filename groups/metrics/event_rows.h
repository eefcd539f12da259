/* A column's event rows as a counting context. They are all that is kept of a region of the Marker
 * API or of a GPU's interval, so this needs no plan and no counter. */
#pragma once

#include "groups/metrics/columns.h"

/* Why a metric is unknown. */
struct gaps {
    const struct metric *unknown; /* an event row that it needs; or NULL */
    bool lacks_row;               /* it needs an event that has no row */
};

/* By the rules of contexts_evaluate(). The gaps start zeroed. */
double event_rows_evaluate(const struct columns *columns, const struct metric *metric,
                           size_t column, struct gaps *gaps);

/* For an event row that is a share: the row of its whole, or itself if that has none. Else -1. */
int event_rows_whole(const struct group *group, size_t row);
