#include "likwid/marker/progress.h"

#include "likwid/marker/lifecycle.h"

#include <math.h>

const struct group *marker_active_group(void)
{
    const struct run *run = marker_lock_run();

    if (!run)
        return NULL;

    const struct group *group = run->sets.items[run->active_set].plan.group;
    marker_leave();
    return group;
}

/* Counters start at 0, so a reading is also the difference from their start. */
static double count_in_set(const struct run *run, size_t number, const struct metric *row, int cpu)
{
    const struct variant *variant = metric_any_variant(row);
    double sum = 0;
    size_t threads = 0;

    for (struct marker_thread *thread = run->threads; thread; thread = thread->next) {
        const struct thread_set *set = &thread->sets[number];

        if (thread->cpu != cpu || !set->readers)
            continue;
        slot_hold(thread->slot);
        sum += region_counts_event(
            set->plan, &(struct region_counts){ .sums = set->reading, .cpu = cpu }, row);
        slot_release(thread->slot);
        threads++;
    }
    return threads == 1 || (threads && variant && variant->shape.growth == GROWTH_SUM) ? sum : NAN;
}

double marker_count_so_far(const struct group *group, const struct metric *row, int cpu)
{
    const struct run *run = row->shared ? NULL : marker_lock_run();
    double count = NAN;

    if (!run)
        return NAN;
    for (size_t i = 0; i < run->sets.count; i++)
        if (run->sets.items[i].plan.group == group)
            count = count_in_set(run, i, row, cpu);
    marker_leave();
    return count;
}
