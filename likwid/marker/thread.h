/* A thread's counters and its records of regions.
 *
 * The thread touches them under its own slot's lock, which nobody contends for while it measures,
 * or under the run's. Others need both, the run's first. What allocates needs the run's lock, so
 * that a fork finds it whole. */
#pragma once

#include "collectors/quick_clock.h"
#include "likwid/marker/shared.h"

#include <sched.h>
#include <string.h>

/* The thread-local part, which outlives a run. */
struct slot {
    atomic_bool locked;
    struct marker_thread *thread; /* NULL until its first call, and after CLOSE */
};

/* One thread's totals in one region. */
struct record {
    struct region *region;
    bool ready; /* for a start that takes no shared lock */
    bool running;
    unsigned domains; /* bit d: it reads the shared counters of domain d */
    struct shared_meter **shared;
    uint64_t calls;
    int64_t start_ticks, ticks;
    uint64_t *start, *sums; /* words of the set's span plan */
};

struct own_meter {
    size_t offset; /* in a reading */
    struct odometer odometer;
};

struct thread_set {
    const struct span_plan *plan;
    struct own_meter *meters, *meters_end; /* NULL until the set's first turn */
    uint64_t *reading;
    struct map records;  /* by tag */
    struct record *last; /* used, and likely the next */
};

struct marker_thread {
    struct run *run;
    struct slot *slot;
    struct marker_thread *next;
    struct arena arena;
    clockid_t cpu_clock;
    bool introduced; /* by THREADINIT */
    int cpu;         /* of its first start, or -1 */
    int set;         /* whose counters are on; it follows the run's at the thread's next call */
    struct thread_set *sets, *active;
    VECTOR(struct record *) records;
};

static inline void slot_lock(struct slot *slot)
{
    while (atomic_exchange_explicit(&slot->locked, true, memory_order_acquire))
        sched_yield();
}

static inline void slot_unlock(struct slot *slot)
{
    atomic_store_explicit(&slot->locked, false, memory_order_release);
}

/* These need the run's lock, and all but the last must be called by the thread itself. */

/* Fills the slot, with the active set's counters running. False when memory runs out. */
bool thread_open(struct run *run, struct slot *slot);
/* Changes to the run's active set. Open regions end in the old set, and begin again in the new. */
bool thread_follow(struct marker_thread *thread);
/* The tag's record in the thread's set, added if it is new. NULL when memory runs out. */
struct record *thread_register(struct marker_thread *thread, const char *tag);
void thread_prepare_start(struct marker_thread *thread, struct record *record);
/* Empties the slot. In a forked child, the counters are the parent's. */
void thread_close(struct marker_thread *thread, bool inherited);

/* The rest is the cost of every region, and so is inline. */

static inline struct record *thread_find(struct thread_set *set, const char *tag)
{
    if (set->last && !strcmp(set->last->region->tag, tag))
        return set->last;
    return set->last = map_get(&set->records, tag);
}

static inline void thread_read(const struct thread_set *set, uint64_t *words)
{
    for (struct own_meter *meter = set->meters; meter < set->meters_end; meter++)
        odometer_read(&meter->odometer, &words[meter->offset]);
}

/* The thread's own counters are read last here and first at the end, to count little of ours. */
static inline void record_begin(struct record *record, const struct thread_set *set)
{
    record->running = true;
    if (record->domains)
        shared_read(set->plan, record->shared, record->start);
    record->start_ticks = quick_clock_ticks();
    thread_read(set, record->start);
}

/* Call thread_read() into the set's reading first. */
static inline void record_end(struct record *record, const struct thread_set *set,
                              int64_t now_ticks)
{
    if (record->domains)
        shared_read(set->plan, record->shared, set->reading);
    span_add(record->sums, record->start, set->reading,
             record->domains ? set->plan->words : set->plan->own_words);
    record->ticks += now_ticks - record->start_ticks;
    record->calls++;
    record->running = false;
}

/* Stores the first `count` event rows. Returns what was seen on the way. */
struct span record_events(const struct marker_thread *thread, const struct record *record,
                          double *events, size_t count);
