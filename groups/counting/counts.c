#include "groups/counting/counts.h"

static struct reading *allocate_readings(struct arena *arena, const struct event_group *event_group)
{
    size_t pmu_instances = event_group->pmu_set->pmu_instances.count;
    struct reading *readings = arena_array(arena, pmu_instances, sizeof *readings);
    uint64_t *counts = arena_array(arena, pmu_instances * event_group->count, sizeof *counts);

    if (!readings || !counts)
        return NULL;
    for (size_t i = 0; i < pmu_instances; i++)
        readings[i] = (struct reading){ STATE_PAUSED, .counts = counts + i * event_group->count };
    return readings;
}

bool counts_allocate(struct counts *counts, const struct plan *plan)
{
    struct arena *arena = &plan->machine->arena;

    counts->plan = plan;
    counts->readings = arena_array(arena, plan->event_groups.count, sizeof *counts->readings);
    counts->failures = arena_array(arena, plan->event_groups.count, sizeof *counts->failures);
    counts->has_counted = arena_array(arena, plan->event_groups.count, sizeof *counts->has_counted);
    if (!counts->readings || !counts->failures || !counts->has_counted)
        return false;
    for (size_t i = 0; i < plan->event_groups.count; i++)
        if (!(counts->readings[i] = allocate_readings(arena, plan->event_groups.items[i])))
            return false;
    return true;
}
