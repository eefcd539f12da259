/* Tells each metric in which event groups its counts will be. */
#include "groups/counting/event_group.h"

static bool holds_variant(const struct event_group *event_group, const struct variant *variant)
{
    for (size_t i = 0; i < variant->term_count; i++) {
        const struct counter *counter = variant->terms[i].counter;
        if (counter->pmu_set == event_group->pmu_set && event_group_find(event_group, counter) < 0)
            return false;
    }
    return true;
}

static bool add_sources(struct plan *plan, const struct variant *together, struct term *term)
{
    VECTOR_FOR_EACH(event_group, &plan->event_groups) {
        int position = event_group_find(*event_group, term->counter);

        if (position >= 0 && (!together || holds_variant(*event_group, together)) &&
            !VECTOR_ADD(&plan->machine->arena, &term->sources,
                        (struct source){ *event_group, (size_t)position }))
            return false;
    }
    return true;
}

static bool assign(struct plan *plan, struct variant *variant)
{
    VECTOR(struct term) terms = { 0 };

    for (size_t i = 0; i < variant->formula->inputs.count; i++)
        VECTOR_FOR_EACH(counter, &variant->formula->inputs.items[i]->counters)
            if (!VECTOR_ADD(&plan->machine->arena, &terms, (struct term){ i, *counter }))
                return false;
    variant->terms = terms.items;
    variant->term_count = terms.count;
    VECTOR_FOR_EACH(term, &terms)
        if (!add_sources(plan, variant, term) ||
            (!term->sources.count && !add_sources(plan, NULL, term)))
            return false;
    return true;
}

int plan_assign_sources(struct plan *plan, struct error *err)
{
    VECTOR_FOR_EACH(metric, &plan->metrics)
        for (size_t type = 0; type < MAX_CORE_TYPES; type++)
            if ((*metric)->variants[type].formula && !assign(plan, &(*metric)->variants[type]))
                return error_no_memory(err);
    return 0;
}

slice_set plan_group_slices(const struct plan *plan, const struct group *group)
{
    slice_set all = EVERY_SLICE >> (MAX_SLICES - plan->slice_count), taking_turns = 0;
    bool runs = false;

    VECTOR_FOR_EACH(metric, &group->exports)
        for (size_t type = 0; type < MAX_CORE_TYPES && !(*metric)->incidental; type++) {
            const struct variant *variant = &(*metric)->variants[type];

            for (size_t i = 0; i < variant->term_count; i++) {
                slice_set slices = 0;

                VECTOR_FOR_EACH(source, &variant->terms[i].sources)
                    slices |= source->event_group->slices;
                runs |= slices != 0;
                taking_turns |= slices == all ? 0 : slices;
            }
        }
    return taking_turns ? taking_turns : runs ? EVERY_SLICE : 0;
}
