#include "groups/counting/counts.h"

static struct tally *allocate_tallies(struct arena *arena, const struct bundle *bundle)
{
    size_t sites = bundle->unit->sites.count;
    struct tally *tallies = arena_array(arena, sites, sizeof *tallies);
    uint64_t *counts = arena_array(arena, sites * bundle->count, sizeof *counts);

    if (!tallies || !counts)
        return NULL;
    for (size_t i = 0; i < sites; i++)
        tallies[i] = (struct tally){ STATE_PAUSED, .counts = counts + i * bundle->count };
    return tallies;
}

bool counts_allocate(struct counts *counts, const struct plan *plan)
{
    struct arena *arena = &plan->machine->arena;

    counts->plan = plan;
    counts->tallies = arena_array(arena, plan->bundles.count, sizeof *counts->tallies);
    counts->failures = arena_array(arena, plan->bundles.count, sizeof *counts->failures);
    if (!counts->tallies || !counts->failures)
        return false;
    for (size_t i = 0; i < plan->bundles.count; i++)
        if (!(counts->tallies[i] = allocate_tallies(arena, plan->bundles.items[i])))
            return false;
    return true;
}
