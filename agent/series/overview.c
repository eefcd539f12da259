#include "agent/series/overview.h"

#include "groups/metrics/status.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

/* The page charts each of these that the node has. */
static const struct {
    const char *scope, *name;
} charted[] = {
    { "socket", "memory_bytes_per_second" },
    { "socket", "package_power_watts" },
    { "socket", "dram_power_watts" },
    { "socket", "flops_per_second" },
    { "socket", "context_switches_per_second" },
    { "socket", "page_faults_per_second" },
};

static void declare_cpus(struct series_builder *b, struct overview *overview)
{
    CPUSET_FOR_EACH(cpu, &b->cpu_counters->topology->cpus) {
        const struct cpu_place *at = &b->cpu_counters->topology->places[cpu];
        const struct overview_cpu entry = { cpu, at->core_id, at->node_id, at->index[DOMAIN_SOCKET],
                                            at->index[DOMAIN_CORE] };

        b->failed |= !VECTOR_ADD(&b->layout->arena, &overview->cpus, entry);
    }
}

/* The layout outlives the CPU counters, and so needs text of its own. */
static const char *keep(struct series_builder *b, const char *text)
{
    return builder_text(b, arena_copy(&b->layout->arena, text ? text : ""));
}

static void declare_groups(struct series_builder *b, struct overview *overview)
{
    VECTOR_FOR_EACH(group, &b->cpu_counters->groups) {
        const struct overview_group entry = { keep(b, (*group)->name), keep(b, (*group)->summary),
                                              plan_group_slices(b->cpu_counters->plan, *group) };

        b->failed |= !VECTOR_ADD(&b->layout->arena, &overview->groups, entry);
    }
}

static void declare_trends(struct series_builder *b, const char *scope, const char *name)
{
    struct layout *layout = b->layout;

    VECTOR_FOR_EACH(family, &layout->families) {
        if (strcmp((*family)->scope, scope) != 0 || strcmp((*family)->name, name) != 0)
            continue;
        for (int i = (*family)->first_series; i != SERIES_END;
             i = layout->series.items[i].next_in_family)
            b->failed |= !VECTOR_ADD(&layout->arena, &layout->overview.trends, i);
    }
}

void overview_declare(struct series_builder *b)
{
    struct overview *overview = &b->layout->overview;

    overview->processor = keep(b, b->cpu_counters->machine->description->title);
    overview->interval_ns = b->config->interval_ns;
    overview->slice_count = b->cpu_counters->plan->slice_count;
    declare_cpus(b, overview);
    declare_groups(b, overview);
    for (size_t i = 0; i < COUNT_OF(charted); i++)
        declare_trends(b, charted[i].scope, charted[i].name);
}

static bool has_label(const struct subject *subject, const struct label *label)
{
    for (size_t i = 0; i < subject->label_count; i++)
        if (!strcmp(subject->labels[i].key, label->key))
            return !strcmp(subject->labels[i].value, label->value);
    return false;
}

/* A reload may change the site's labels, which do not make it another series. */
static bool is_same_series(const struct layout *layout, const struct series *own,
                           const struct series *other)
{
    if (strcmp(own->family->name, other->family->name) != 0 ||
        strcmp(own->family->scope, other->family->scope) != 0)
        return false;
    for (size_t i = 0; i < own->subject->label_count; i++) {
        const struct label *label = &own->subject->labels[i];

        if (!layout_is_site_label(layout, label) && !has_label(other->subject, label))
            return false;
    }
    return true;
}

/* NULL if the series is new. */
static const float *past_of(const struct layout *layout, size_t trend,
                            const struct snapshot *previous)
{
    const struct layout *old = previous->layout;

    if (old == layout)
        return previous->history.values[trend];
    for (size_t i = 0; i < old->overview.trends.count; i++)
        if (is_same_series(layout, &layout->series.items[layout->overview.trends.items[trend]],
                           &old->series.items[old->overview.trends.items[i]]))
            return previous->history.values[i];
    return NULL;
}

/* A few kilobytes are copied each time, so that no reader ever shares memory with a writer. */
static void extend_history(const struct snapshot *previous, struct snapshot *snapshot)
{
    const struct layout *layout = snapshot->layout;
    struct history *history = &snapshot->history;
    size_t known = previous ? previous->history.count : 0;
    size_t kept = MIN(known, HISTORY_POINTS - 1), dropped = known - kept;

    history->count = kept + 1;
    for (size_t i = 0; i < kept; i++)
        history->wall_ns[i] = previous->history.wall_ns[dropped + i];
    history->wall_ns[kept] = snapshot->wall_ns;
    for (size_t trend = 0; trend < layout->overview.trends.count; trend++) {
        const float *past = previous ? past_of(layout, trend, previous) : NULL;

        for (size_t i = 0; i < kept; i++)
            history->values[trend][i] = past ? past[dropped + i] : NAN;
        history->values[trend][kept] =
            (float)snapshot->values[layout->overview.trends.items[trend]];
    }
}

void overview_fill(const struct cpu_counters *cpu_counters, const struct snapshot *previous,
                   struct snapshot *snapshot)
{
    for (size_t i = 0; i < cpu_counters->groups.count; i++) {
        const struct group_health *health = &cpu_counters->health[i];

        snapshot->notes[i].state = state_name(health->worst);
        snapshot->notes[i].reason = health->reason ? *health->reason : (struct error){ 0 };
    }
    snapshot->lent_cpus =
        cpu_counters->lent.whole_node ? cpu_counters->machine->cpus : cpu_counters->lent.cpus;
    extend_history(previous, snapshot);
}
