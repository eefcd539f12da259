/* The thread-local part of the markers, which outlives a run, and its lock. A signal handler may
 * interrupt the thread while it has that lock, so nobody waits for it without end. */
#pragma once

#include "common/base.h"

#include <stdatomic.h>

enum { SLOT_FREE, SLOT_IN_USE /* by its thread */, SLOT_HELD /* by one with the run's lock */ };

struct slot {
    atomic_int state;
    atomic_bool is_stuck;         /* in use, and a handler in its thread wants the run's lock */
    struct marker_thread *thread; /* NULL until its first call, and after CLOSE */
};

bool slot_await(struct slot *slot); /* the rest of slot_lock() */

/* For its own thread. False in a signal handler that has interrupted one of the calls. */
static inline bool slot_lock(struct slot *slot)
{
    int state = SLOT_FREE;

    return LIKELY(atomic_compare_exchange_weak(&slot->state, &state, SLOT_IN_USE)) ||
           slot_await(slot);
}

static inline void slot_unlock(struct slot *slot)
{
    atomic_store_explicit(&slot->state, SLOT_FREE, memory_order_release);
}

/* The same if the thread has the lock, which it may have been cancelled with. */
void slot_abandon(struct slot *slot);

/* For any thread that has the run's lock. False, and no lock, if the slot's thread stays within a
 * call. Its records may then still be read, since a stop changes their totals in one step. */
bool slot_hold(struct slot *slot);
void slot_release(struct slot *slot); /* accepts one that is not held */
