/* A column's time is the time during which any of its threads was in the region. Each thread has a
 * seat at the column's clock, which tells every completed call how much of its time no other has
 * covered. Those parts add up to the column's time, and a call that is never completed has no
 * effect on them. The processes of one tool share the clocks through a file. Nothing here takes a
 * lock or uses the heap. */
#pragma once

#include "collectors/perf/quick_clock.h"
#include "common/trouble.h"

#include <stdalign.h>
#include <stdatomic.h>

/* A clock or a seat. Links are positions in the file, and 0 is none. */
struct clock_node {
    /* Of a clock: the ticks that completed calls cover. Of a seat: the ticks before its call's
     * start that they do not cover, which shrinks when an earlier call completes. */
    alignas(64) _Atomic int64_t ticks;
    uint64_t key;           /* of a clock */
    uint32_t next;          /* in the bucket, or at the clock */
    atomic_uint first_seat; /* of a clock */
    atomic_bool is_taken;   /* of a seat */
};

/* Zeroed but for the folder, which is NULL for clocks of this process alone. */
struct column_clocks {
    const char *folder;
    struct clock_node *nodes;
    struct trouble keeping;
};

/* Zeroed means none, and then no call adds any time. */
struct seat {
    struct clock_node *nodes, *clock, *own;
    unsigned position; /* of its own node */
};

/* Use from one thread at a time. A failure is reported, and gives no seat. */
struct seat seat_take(struct column_clocks *clocks, uint64_t key);
void seat_leave(struct seat *seat);                     /* and makes it none */
void column_clocks_close(struct column_clocks *clocks); /* they may be used again */

/* The rest is paid by every call, and so is inline. A thread may be preempted between any two
 * steps, which is why they have this order. */

static inline void seat_lower(struct clock_node *seat, int64_t uncovered)
{
    for (int64_t old = seat->ticks; old > uncovered;)
        if (atomic_compare_exchange_weak(&seat->ticks, &old, uncovered))
            return;
}

/* Returns the time, in the ticks of quick_clock.h. */
static inline int64_t seat_start(const struct seat *seat)
{
    if (UNLIKELY(!seat->own))
        return quick_clock_ticks();
    seat->own->ticks = INT64_MAX;

    int64_t covered = seat->clock->ticks, now = quick_clock_ticks();
    seat_lower(seat->own, now - covered);
    return now;
}

/* Tells the calls that began during this one that the time before them is covered. */
void seat_tell_others(const struct seat *seat);

static inline bool seat_has_company(const struct seat *seat)
{
    return UNLIKELY(seat->own->next || seat->clock->first_seat != seat->position);
}

/* Returns the time, and stores the ticks of the call that it is the first to cover. */
static inline int64_t seat_stop(const struct seat *seat, int64_t start, int64_t *added)
{
    int64_t before, after, now;

    *added = 0;
    if (UNLIKELY(!seat->own))
        return quick_clock_ticks();
    if (seat_has_company(seat))
        seat_tell_others(seat);
    do {
        before = seat->clock->ticks;
        now = quick_clock_ticks();
        after = now - seat->own->ticks;
    } while (after > before && !atomic_compare_exchange_weak(&seat->clock->ticks, &before, after));
    if (seat_has_company(seat)) /* for those that have begun meanwhile */
        seat_tell_others(seat);
    if (after > before)
        *added = after - before < now - start ? after - before : now - start;
    return now;
}
