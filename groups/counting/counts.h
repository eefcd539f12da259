/* What was counted in one window of time, bundle by bundle and site by site. Each slice's counts
 * stay apart until a metric is evaluated. */
#pragma once

#include "groups/counting/plan.h"

/* In order of precedence, where a CPU's counters differ. */
enum count_state {
    STATE_MEASURING,
    STATE_STARVED, /* open and switched on, but others hold the counters */
    STATE_LENT,
    STATE_PAUSED, /* also a CPU that is not to be measured */
    STATE_UNSUPPORTED,
    STATE_FAILED,
    STATE_DENIED,
    STATE_COUNT
};

struct tally {
    enum count_state state;
    double on_seconds;      /* it was switched on */
    double counted_seconds; /* the counts stand for this much: less, where it was multiplexed */
    uint64_t *counts;       /* by position in the bundle */
    bool has_gap;           /* a failure has cost it some of its time */
    uint32_t withheld;      /* bit p: the count at position p cannot be true; see audit.h */
    bool is_trusted;        /* its memory channels have been seen to count */
};

struct counts {
    const struct plan *plan;
    struct tally **tallies; /* by bundle index, then by site */
    struct error *failures; /* by bundle index: the latest, for sites that are not measuring */
};

/* Makes them all zero and paused, in the machine's arena. False when memory runs out. */
bool counts_allocate(struct counts *counts, const struct plan *plan);

static inline const struct tally *counts_at(const struct counts *counts,
                                            const struct bundle *bundle, int site)
{
    return &counts->tallies[bundle->index][site];
}

static inline bool tally_withholds(const struct tally *tally, size_t position)
{
    return tally->withheld >> position & 1;
}
