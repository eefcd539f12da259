/* The calls on one region of the calling thread. */
#include "likwid/marker/common.h"
#include "likwid/marker/lifecycle.h"

#include <likwid.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

static inline bool is_current(const struct marker_thread *thread)
{
    return thread && !atomic_load_explicit(&thread->behind, memory_order_relaxed);
}

/* Returns the thread on the active set, with its slot locked; or NULL, with no lock. */
static struct marker_thread *lock_current(struct slot *slot)
{
    if (!slot_lock(slot))
        return NULL;
    if (is_current(slot->thread))
        return slot->thread;
    slot_unlock(slot);
    if (!marker_enter())
        return NULL;
    slot_lock(slot);
    marker_leave();
    return slot->thread;
}

int likwid_markerRegisterRegion(const char *regionTag)
{
    struct marker_thread *thread = regionTag ? marker_enter() : NULL;

    if (!thread)
        return -EFAULT;

    const struct record *record = thread_register(thread, regionTag);
    marker_leave();
    return record ? 0 : -ENOMEM;
}

static NEVER_INLINE int start_slowly(struct slot *slot, const char *tag)
{
    struct marker_thread *thread = marker_enter();

    if (!thread)
        return -EFAULT;

    struct record *record = thread_register(thread, tag);
    if (record)
        thread_prepare_start(thread, record);
    if (record && record->state == RECORD_RUNNING)
        marker_complain(tag, "is started while it runs; the earlier start is forgotten");
    slot_lock(slot);
    marker_leave(); /* first, since waking another thread would count in the region */
    if (record)
        record_begin(record, thread->active);
    slot_unlock(slot);
    return record ? 0 : -ENOMEM;
}

static NEVER_INLINE int refuse_interruption(const char *tag)
{
    marker_complain(
        tag,
        "is used by a signal handler that has interrupted a marker call; that use is left out");
    return -EFAULT;
}

int likwid_markerStartRegion(const char *regionTag)
{
    if (!regionTag)
        return -EFAULT;

    struct slot *slot = marker_own_slot();
    if (!slot_lock(slot))
        return refuse_interruption(regionTag);

    struct thread_set *set = NULL;
    struct record *record = NULL;
    if (is_current(slot->thread)) {
        set = slot->thread->active;
        record = map_get(&set->records, regionTag);
    }
    if (!record || record->state != RECORD_READY) {
        slot_unlock(slot);
        return start_slowly(slot, regionTag);
    }
    record_begin(record, set);
    slot_unlock(slot);
    return 0;
}

static NEVER_INLINE int refuse_stop(const char *tag)
{
    if (marker_is_active())
        marker_complain(tag, "is stopped, but this thread is not running it");
    return -EFAULT;
}

/* Unless regions nest, a stop names the one that started last. */
static struct record *find_to_stop(const struct thread_set *set, const char *tag)
{
    struct record *last = set->last_started;

    return last && !strcmp(last->tag, tag) ? last : map_get(&set->records, tag);
}

/* After another thread's SWITCH, the region ends in the set whose counters have run all along. */
int likwid_markerStopRegion(const char *regionTag)
{
    if (!regionTag)
        return -EFAULT;

    struct slot *slot = marker_own_slot();
    if (!slot_lock(slot))
        return refuse_interruption(regionTag);

    struct thread_set *set = NULL;
    struct record *record = NULL;
    if (slot->thread) {
        set = slot->thread->active;
        thread_read(set, set->reading);
        record = find_to_stop(set, regionTag);
    }
    if (!record || record->state != RECORD_RUNNING) {
        slot_unlock(slot);
        return refuse_stop(regionTag);
    }
    record_end(record, set);
    slot_unlock(slot);
    return 0;
}

void likwid_markerGetRegion(const char *regionTag, int *nr_events, double *events, double *time,
                            int *count)
{
    struct marker_thread *thread = regionTag ? lock_current(marker_own_slot()) : NULL;

    if (!thread)
        return;

    const struct record *record = map_get(&thread->active->records, regionTag);
    size_t room = record && events && nr_events && *nr_events > 0 ? (size_t)*nr_events : 0;
    size_t stored = MIN(room, thread->active->plan->group->events.count);
    if (record)
        record_events(thread, record, record->totals, events, stored);
    if (nr_events)
        *nr_events = (int)stored;
    if (time)
        *time = record ? ns_to_seconds(quick_clock_ns(record->totals->ticks)) : 0;
    if (count)
        *count = record ? (int)MIN(record->totals->calls, INT_MAX) : 0;
    slot_unlock(thread->slot);
}

int likwid_markerResetRegion(const char *regionTag)
{
    struct marker_thread *thread = regionTag ? lock_current(marker_own_slot()) : NULL;

    if (!thread)
        return -EFAULT;

    struct record *record = map_get(&thread->active->records, regionTag);
    bool stopped = record && record->state != RECORD_RUNNING;
    if (stopped)
        record_reset(record);
    slot_unlock(thread->slot);
    if (!stopped)
        marker_complain(regionTag,
                        record ? "is reset while it runs" : "is reset before its first use");
    return stopped ? 0 : -EFAULT;
}
