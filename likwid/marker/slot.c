#include "likwid/marker/slot.h"

#include <time.h>

/* A thread that stays in a call for all these pauses is in a signal handler, or is stopped. */
enum { PAUSE_NS = 50000, MOST_PAUSES = 10000 };

static bool change(struct slot *slot, int from, int to)
{
    return atomic_compare_exchange_strong(&slot->state, &from, to);
}

/* Yielding would not let a thread of a lower priority run. */
static void pause_briefly(void)
{
    nanosleep(&(struct timespec){ 0, PAUSE_NS }, NULL);
}

bool slot_await(struct slot *slot)
{
    while (!change(slot, SLOT_FREE, SLOT_IN_USE)) {
        if (slot->state == SLOT_IN_USE)
            return false;
        pause_briefly();
    }
    return true;
}

bool slot_hold(struct slot *slot)
{
    for (int pauses = 0; !change(slot, SLOT_FREE, SLOT_HELD); pauses++) {
        if (slot->is_stuck || pauses == MOST_PAUSES)
            return false;
        pause_briefly();
    }
    return true;
}

void slot_release(struct slot *slot)
{
    change(slot, SLOT_HELD, SLOT_FREE);
}

void slot_abandon(struct slot *slot)
{
    change(slot, SLOT_IN_USE, SLOT_FREE);
}
