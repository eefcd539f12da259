#include "agent/health_log.h"

#include "common/log.h"
#include "groups/metrics/status.h"

#include <string.h>

void health_log_hidden_groups(const struct cpu_counters *cpu_counters)
{
    struct catalogue ours = cpu_counters->machine->catalogue;
    struct names built_in = { 0 };
    struct error unused;

    ours.paths = (struct search_paths){ 0 };
    group_file_list(&ours, cpu_counters->machine->description, &built_in, &unused);
    VECTOR_FOR_EACH(item, &cpu_counters->groups) {
        const struct group *group = *item;

        if (group->exports.count && group->exports.items[0]->self_exported &&
            names_find(&built_in, group->name) >= 0)
            log_warning("%s hides the built-in %s, whose standard series are therefore not "
                        "exported; rename the file, or give it EXPORT lines",
                        group->path, group->name);
    }
}

static void log_missing_metrics(const struct cpu_counters *cpu_counters, const struct group *group,
                                const struct core_type *type)
{
    const struct counts *counts = session_counts(cpu_counters->session);
    bool hybrid = cpu_counters->machine->core_type_count > 1 && type->pmu;
    struct cpuset cpus = type->cpus;

    cpuset_intersect(&cpus, &cpu_counters->plan->options.cpus);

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

static void log_shortcomings(const struct cpu_counters *cpu_counters, const struct group *group)
{
    VECTOR_FOR_EACH(mistake, &group->mistakes)
        log_warning("%s", error_text(*mistake));
    for (size_t i = 0; i < group->notes.count && !text_after(group->path, BUILT_IN); i++)
        log_warning("%s: %s", group->name, group->notes.items[i]);
    for (size_t type = 0; type < cpu_counters->machine->core_type_count; type++)
        log_missing_metrics(cpu_counters, group, &cpu_counters->machine->core_types[type]);
}

void health_log_introduce(const struct cpu_counters *cpu_counters)
{
    const struct machine *machine = cpu_counters->machine;

    log_info("version %s on %s: %d CPUs in %d socket%s", HPMON_VERSION, machine->description->title,
             cpuset_count(&machine->cpus), cpu_counters->topology->count[DOMAIN_SOCKET],
             cpu_counters->topology->count[DOMAIN_SOCKET] == 1 ? "" : "s");
    VECTOR_FOR_EACH(group, &cpu_counters->groups)
        log_shortcomings(cpu_counters, *group);
    health_log_hidden_groups(cpu_counters);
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
static void announce(struct health_log *log, const struct cpu_counters *cpu_counters, size_t first)
{
    const struct group_health *news = &cpu_counters->health[first];
    int cpus = news->cpus[news->worst];
    struct buffer names = { 0 };

    for (size_t i = first; i < cpu_counters->groups.count; i++) {
        enum count_state *said = said_of(log, cpu_counters->groups.items[i]->name);

        if (!said || *said == news->worst || !same_news(news, &cpu_counters->health[i]))
            continue;
        *said = news->worst;
        buffer_printf(&names, "%s%s", names.length ? ", " : "",
                      cpu_counters->groups.items[i]->name);
    }
    if (!news->reason)
        log_info("measuring %s on %d CPU%s", buffer_text(&names), cpus, cpus == 1 ? "" : "s");
    else if (cpus == cpuset_count(&cpu_counters->machine->cpus))
        log_warning("cannot measure %s: %s", buffer_text(&names), error_text(news->reason));
    else
        log_warning("cannot measure %s on %d of the CPUs: %s", buffer_text(&names), cpus,
                    error_text(news->reason));
    buffer_free(&names);
}

void health_log_update(struct health_log *log, const struct cpu_counters *cpu_counters)
{
    bool is_first = !log->states.count, denied = false;

    for (size_t i = 0; i < cpu_counters->groups.count; i++) {
        const enum count_state *said = said_of(log, cpu_counters->groups.items[i]->name);

        /* Loans have lines of their own. */
        if (said && *said != cpu_counters->health[i].worst &&
            cpu_counters->health[i].worst != STATE_LENT)
            announce(log, cpu_counters, i);
        denied |= cpu_counters->health[i].worst == STATE_DENIED;
    }
    if (is_first && (denied || !machine_has_core_pmu(cpu_counters->machine)))
        log_info("to see hardware metrics without a PMU or permission, `./dev demo` in the source "
                 "tree runs the agent on a simulated server");
}
