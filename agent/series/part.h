/* Builds one part of a snapshot from series that come and go. Emit all of them in each rotation,
 * and then finish. While the same series come in the same order, the layout stays and nothing is
 * allocated. A series that is unknown for a while keeps its place if it is emitted as NaN. */
#pragma once

#include "agent/series/builder.h"

/* Zero it, and set the config, which gives the site's labels. */
struct part_builder {
    const struct config *config;
    struct layout *layout; /* NULL without series */

    /* Private. */
    struct buffer keys, values;   /* of what was emitted */
    size_t key_bytes;             /* emitted in this rotation */
    struct running_total *places; /* by value; in the layout's arena */
    struct snapshot_pool pool;
};

/* The family's text and the labels' keys must outlive the builder. The labels' values are copied.
 */
void part_emit(struct part_builder *part, struct family family, const struct labels *labels,
               double value);
/* A counter that is kept in `totals`, and grows by the amount unless that is NaN. */
void part_emit_total(struct part_builder *part, struct family family, const struct labels *labels,
                     struct running_totals *totals, double amount);
/* Attaches the part to `whole`, which may be NULL. Without memory, it is left out this once. */
void part_finish(struct part_builder *part, struct snapshot *whole);
void part_close(struct part_builder *part);
