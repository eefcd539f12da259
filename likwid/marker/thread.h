/* A thread's counters and its records of regions.
 *
 * The thread touches them under its own slot's lock, which nobody contends for while it measures,
 * or under the run's. Others need both, the run's first. What allocates needs the run's lock, so
 * that a fork finds it whole. */
#pragma once

#include "collectors/quick_clock.h"
#include "likwid/marker/shared.h"

#include <sched.h>
#include <stdatomic.h>
#include <string.h>

/* The thread-local part, which outlives a run. */
struct slot {
    atomic_int locked;
    struct marker_thread *thread; /* NULL until its first call, and after CLOSE */
};

enum record_state {
    RECORD_READY,
    RECORD_RUNNING,
    RECORD_NEW, /* its start needs the run's lock */
};

/* One thread's totals in one region. */
struct record {
    /* What the thread's next start or stop named, when it last started or stopped this region. */
    struct record *after_start, *after_stop;
    struct region *region;
    const char *tag; /* the region's */
    enum record_state state;
    unsigned domains; /* bit d: it reads the shared counters of domain d */
    struct shared_meter **shared;
    uint64_t calls;
    int64_t ticks, start_ticks;
    uint64_t *start, *sums; /* words of the set's span plan */
    size_t words;           /* so many of them are in use */
};

struct own_meter {
    size_t offset; /* in a reading */
    struct odometer odometer;
};

struct thread_set {
    const struct span_plan *plan;
    struct own_meter *meters, *meters_end; /* NULL until the set's first turn */
    struct odometer *sole;                 /* if there is just one, as for most groups */
    uint64_t *reading;
    struct map records;    /* by tag */
    struct record **guess; /* what the next start or stop will name */
    struct record *first_guess;
};

struct marker_thread {
    atomic_int behind; /* a SWITCH has come since it last followed the run's set */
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
    while (UNLIKELY(atomic_exchange_explicit(&slot->locked, true, memory_order_acquire)))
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

/* What the calls below seldom need. */
struct record *thread_mend_guess(struct thread_set *set, const char *tag);
void thread_read_all(const struct thread_set *set, uint64_t *words);

/* The rest is the cost of every region, and so is inline. */

/* Programs repeat their sequence of calls, so one comparison mostly finds the record. */
static inline struct record *thread_find(struct thread_set *set, const char *tag)
{
    struct record *guess = *set->guess;

    return !strcmp(guess->tag, tag) ? guess : thread_mend_guess(set, tag);
}

static ALWAYS_INLINE void thread_read(const struct thread_set *set, uint64_t *words)
{
    if (set->sole)
        odometer_read(set->sole, words);
    else
        thread_read_all(set, words);
}

/* The thread's own counters are read last here and first at the end, to count little of ours. */
static ALWAYS_INLINE void record_begin(struct record *record, struct thread_set *set)
{
    record->state = RECORD_RUNNING;
    set->guess = &record->after_start;
    if (record->domains)
        shared_read(set->plan, record->shared, record->start);
    record->start_ticks = quick_clock_ticks();
    thread_read(set, record->start);
}

/* Call thread_read() into the set's reading first. */
static inline void record_end(struct record *record, struct thread_set *set, int64_t now_ticks)
{
    if (UNLIKELY(record->domains))
        shared_read(set->plan, record->shared, set->reading);
    span_add(record->sums, record->start, set->reading, record->words);
    record->ticks += now_ticks - record->start_ticks;
    record->calls++;
    record->state = RECORD_READY;
    set->guess = &record->after_stop;
}

/* Stores the first `count` event rows. Returns what was seen on the way. */
struct span record_events(const struct marker_thread *thread, const struct record *record,
                          double *events, size_t count);
