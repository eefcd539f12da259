/* Unscaled counts, with the time for which they were counted. The label "set" tells apart the
 * events of one group that are scheduled apart, and so have different times. */
#include "agent/series/series.h"

#include <math.h>
#include <string.h>

struct entry {
    struct source source;
    int site;
    bool is_time;
    struct running_total total;
};

struct event_series {
    VECTOR(struct entry) entries;
};

struct sources {
    struct source *items;
    size_t count, capacity;
};

static const struct family events = { "events", "total",
                                      "Events counted while the set ran, unscaled.", true };
static const struct family seconds = { "measured", "seconds_total",
                                       "The time for which the set ran.", true };

void event_series_list(void)
{
    family_print(&events, "cpu,group,set,event");
    family_print(&seconds, "cpu,group,set");
}

static const struct counter *counter_of(const struct source *source)
{
    return source->bundle->counters[source->position];
}

/* The bundle's unit, and its turn on that unit. */
static const char *set_name(struct series_builder *b, const struct bundle *bundle)
{
    struct bundle *const *bundles = b->meter->plan->bundles.items;
    size_t first = bundle->index;

    while (first && bundles[first - 1]->unit == bundle->unit)
        first--;
    return builder_text(
        b, arena_printf(b->arena, "%s.%zu", bundle->unit->name, bundle->index - first));
}

static void declare_source(struct event_series *series, struct series_builder *b,
                           const struct group *group, const struct source *source, bool is_time)
{
    const struct unit *unit = source->bundle->unit;
    const char *set = set_name(b, source->bundle);

    for (size_t site = 0; site < unit->sites.count; site++) {
        int cpu = unit->sites.items[site].cpu;
        const struct labels labels = { { { "cpu", builder_number(b, cpu) },
                                         { "group", group->name },
                                         { "set", set },
                                         { "event", counter_of(source)->name } },
                                       is_time ? 3 : 4 };

        if (counts_at(session_counts(b->meter->session), source->bundle, (int)site)->state ==
            STATE_PAUSED)
            continue;

        const struct entry entry = { *source, (int)site, is_time,
                                     builder_add_total(b, is_time ? seconds : events, &labels) };
        b->failed |= !VECTOR_ADD(b->arena, &series->entries, entry);
    }
}

static void declare_once(struct event_series *series, struct series_builder *b,
                         const struct group *group, const struct source *source,
                         struct sources *declared)
{
    bool has_time = false;

    VECTOR_FOR_EACH(other, declared) {
        if (other->bundle == source->bundle &&
            !strcmp(counter_of(other)->name, counter_of(source)->name))
            return;
        has_time |= other->bundle == source->bundle;
    }
    b->failed |= !VECTOR_ADD(b->arena, declared, *source);
    if (!has_time)
        declare_source(series, b, group, source, true);
    declare_source(series, b, group, source, false);
}

static void declare_group(struct event_series *series, struct series_builder *b,
                          const struct group *group)
{
    struct sources declared = { 0 };

    VECTOR_FOR_EACH(metric, &group->exports)
        for (size_t type = 0; type < MAX_CORE_TYPES; type++) {
            const struct variant *variant = &(*metric)->variants[type];

            for (size_t i = 0; i < variant->term_count; i++)
                VECTOR_FOR_EACH(source, &variant->terms[i].sources)
                    declare_once(series, b, group, source, &declared);
        }
}

struct event_series *event_series_declare(struct series_builder *b)
{
    struct event_series *series = builder_array(b, 1, sizeof *series);

    for (size_t i = 0; series && b->config->raw_events && i < b->meter->groups.count; i++)
        declare_group(series, b, b->meter->groups.items[i]);
    return series;
}

void event_series_fill(const struct event_series *series, const struct window *window,
                       struct snapshot *snapshot)
{
    const struct counts *counts = session_counts(window->meter->session);

    VECTOR_FOR_EACH(entry, &series->entries) {
        const struct tally *tally = counts_at(counts, entry->source.bundle, entry->site);
        size_t position = entry->source.position;
        double count = tally_withholds(tally, position) ? NAN : (double)tally->counts[position];

        total_add(&entry->total, entry->is_time ? tally->counted_seconds : count, snapshot);
    }
}
