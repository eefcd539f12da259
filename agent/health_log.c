#include "agent/health_log.h"

#include "common/log.h"
#include "groups/metrics/status.h"

#include <string.h>

void health_log_hidden_groups(const struct meter *meter)
{
    struct catalogue ours = meter->machine->catalogue;
    struct names built_in = { 0 };
    struct error unused;

    ours.paths = (struct search_paths){ 0 };
    group_file_list(&ours, meter->machine->description, &built_in, &unused);
    VECTOR_FOR_EACH(item, &meter->groups) {
        const struct group *group = *item;

        if (group->exports.count && group->exports.items[0]->self_exported &&
            names_find(&built_in, group->name) >= 0)
            log_warning("%s hides the built-in %s, whose standard series are therefore not "
                        "exported; rename the file, or give it EXPORT lines",
                        group->path, group->name);
    }
}

static void log_missing_metrics(const struct meter *meter, const struct group *group,
                                const struct core_type *type)
{
    const struct counts *counts = session_counts(meter->session);
    bool hybrid = meter->machine->core_type_count > 1 && type->pmu;
    struct cpuset cpus = type->cpus;

    cpuset_intersect(&cpus, &meter->plan->options.cpus);

    int cpu = cpuset_next(&cpus, 0);
    if (cpu < 0 || group_status(group, counts, cpu).reason)
        return;
    VECTOR_FOR_EACH(metric, &group->exports) {
        struct status status = metric_status(*metric, counts, cpu);

        if (status.state == STATE_UNSUPPORTED && !(*metric)->incidental)
            log_info("%s lacks %s%s%s: %s", group->name, (*metric)->name, hybrid ? " on " : "",
                     hybrid ? type->pmu->name : "", error_text(status.reason));
    }
}

static void log_shortcomings(const struct meter *meter, const struct group *group)
{
    VECTOR_FOR_EACH(mistake, &group->mistakes)
        log_warning("%s", error_text(*mistake));
    for (size_t i = 0; i < group->notes.count && !text_after(group->path, BUILT_IN); i++)
        log_warning("%s: %s", group->name, group->notes.items[i]);
    for (size_t type = 0; type < meter->machine->core_type_count; type++)
        log_missing_metrics(meter, group, &meter->machine->core_types[type]);
}

void health_log_introduce(const struct meter *meter)
{
    const struct machine *machine = meter->machine;

    log_info("version %s on %s: %d CPUs in %d socket%s", HPMON_VERSION, machine->description->title,
             cpuset_count(&machine->cpus), meter->topology->count[DOMAIN_SOCKET],
             meter->topology->count[DOMAIN_SOCKET] == 1 ? "" : "s");
    VECTOR_FOR_EACH(group, &meter->groups)
        log_shortcomings(meter, *group);
    health_log_hidden_groups(meter);
}

/* What was last said of a group; STATE_COUNT at first. NULL when memory runs out. */
static enum count_state *said_of(struct health_log *log, const char *group)
{
    enum count_state *said = map_get(&log->states, group);

    if (said)
        return said;
    said = ARENA_NEW(&log->arena, enum count_state);
    group = arena_copy(&log->arena, group);
    if (!said || !group || !map_put(&log->states, &log->arena, group, said))
        return NULL;
    *said = STATE_COUNT;
    return said;
}

static bool same_news(const struct group_health *a, const struct group_health *b)
{
    return a->worst == b->worst && a->cpus[a->worst] == b->cpus[b->worst] &&
           (!a->reason || !strcmp(a->reason->message, b->reason->message));
}

/* One line for all the groups that have the same news as the one at `first`. */
static void announce(struct health_log *log, const struct meter *meter, size_t first)
{
    const struct group_health *news = &meter->health[first];
    int cpus = news->cpus[news->worst];
    struct buffer names = { 0 };

    for (size_t i = first; i < meter->groups.count; i++) {
        enum count_state *said = said_of(log, meter->groups.items[i]->name);

        if (!said || *said == news->worst || !same_news(news, &meter->health[i]))
            continue;
        *said = news->worst;
        buffer_printf(&names, "%s%s", names.length ? ", " : "", meter->groups.items[i]->name);
    }
    if (!news->reason)
        log_info("measuring %s on %d CPU%s", buffer_text(&names), cpus, cpus == 1 ? "" : "s");
    else if (cpus == cpuset_count(&meter->machine->cpus))
        log_warning("cannot measure %s: %s", buffer_text(&names), error_text(news->reason));
    else
        log_warning("cannot measure %s on %d of the CPUs: %s", buffer_text(&names), cpus,
                    error_text(news->reason));
    buffer_free(&names);
}

void health_log_update(struct health_log *log, const struct meter *meter)
{
    bool is_first = !log->states.count, denied = false;

    for (size_t i = 0; i < meter->groups.count; i++) {
        const enum count_state *said = said_of(log, meter->groups.items[i]->name);

        /* Loans have lines of their own. */
        if (said && *said != meter->health[i].worst && meter->health[i].worst != STATE_LENT)
            announce(log, meter, i);
        denied |= meter->health[i].worst == STATE_DENIED;
    }
    if (is_first && (denied || !machine_has_core_pmu(meter->machine)))
        log_info("to see hardware metrics without a PMU or permission, `./dev demo` in the source "
                 "tree runs the agent on a simulated server");
}
