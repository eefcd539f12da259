#include "agent/health_log.h"

#include "common/log.h"
#include "common/text.h"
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

/* A reason without the name of the event that ran into it, as in "CAS_COUNT_RD: ...". */
static const char *cause_of(const char *text)
{
    size_t length = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");

    return length && text_after(text + length, ": ") ? text + length + 2 : text;
}

static bool same_cause(const struct error *a, const struct error *b)
{
    return a && b ? !strcmp(cause_of(a->message), cause_of(b->message)) : a == b;
}

/* All that one cause affects. A name for which there is no memory is left out. */
struct casualties {
    const struct error *reason;
    struct names groups, metrics, events;
};

struct missing_metrics {
    struct arena arena;
    VECTOR(struct casualties) by_cause;
};

static void add_once(struct arena *arena, struct names *names, const char *name)
{
    if (name && names_find(names, name) < 0)
        (void)VECTOR_ADD(arena, names, name);
}

static void add_group(struct arena *arena, struct casualties *to, const struct group *group,
                      const struct error *reason)
{
    int length = reason ? (int)(cause_of(reason->message) - reason->message) : 0;

    add_once(arena, &to->groups, group->name);
    if (length)
        add_once(arena, &to->events, arena_printf(arena, "%.*s", length - 2, reason->message));
}

static const char *join(struct arena *arena, const struct names *names)
{
    const char *text = "";

    for (size_t i = 0; text && i < names->count; i++)
        text = arena_printf(arena, "%s%s%s", text, i ? ", " : "", names->items[i]);
    return text ? text : "?";
}

static const char *explain(struct arena *arena, const struct casualties *of)
{
    const char *text = arena_printf(arena, "%s%s%s", join(arena, &of->events),
                                    of->events.count ? ": " : "", cause_of(error_text(of->reason)));

    return text ? text : "out of memory";
}

static void add_gap(struct missing_metrics *gaps, const struct group *group, const char *metric,
                    const struct error *reason)
{
    size_t i = 0;

    while (i < gaps->by_cause.count && !same_cause(gaps->by_cause.items[i].reason, reason))
        i++;
    if (i == gaps->by_cause.count &&
        !VECTOR_ADD(&gaps->arena, &gaps->by_cause, (struct casualties){ reason }))
        return;
    add_group(&gaps->arena, &gaps->by_cause.items[i], group, reason);
    add_once(&gaps->arena, &gaps->by_cause.items[i].metrics, metric);
}

static void find_gaps(struct missing_metrics *gaps, const struct cpu_counters *cpu_counters,
                      const struct group *group, const struct core_type *type)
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
            add_gap(gaps, group,
                    arena_printf(&gaps->arena, "%s%s%s", (*metric)->name, hybrid ? " on " : "",
                                 hybrid ? type->pmu->name : ""),
                    status.reason);
    }
}

/* A cause that stops a whole group is given in that group's warning. */
static void log_gap(struct arena *arena, const struct cpu_counters *cpu_counters,
                    const struct casualties *gap)
{
    const char *stopped = NULL;

    for (size_t i = cpu_counters->groups.count; i--;)
        if (same_cause(cpu_counters->health[i].reason, gap->reason))
            stopped = cpu_counters->groups.items[i]->name;
    log_info("%s lack%s %s%s%s", join(arena, &gap->groups), gap->groups.count == 1 ? "s" : "",
             join(arena, &gap->metrics), stopped ? ", for the same reason that stops " : ": ",
             stopped ? stopped : explain(arena, gap));
}

static void log_missing_metrics(const struct cpu_counters *cpu_counters)
{
    const struct machine *machine = cpu_counters->machine;
    struct missing_metrics gaps = { 0 };

    VECTOR_FOR_EACH(group, &cpu_counters->groups)
        for (size_t type = 0; type < machine->core_type_count; type++)
            find_gaps(&gaps, cpu_counters, *group, &machine->core_types[type]);
    VECTOR_FOR_EACH(gap, &gaps.by_cause)
        log_gap(&gaps.arena, cpu_counters, gap);
    arena_free(&gaps.arena);
}

static void log_mistakes(const struct group *group)
{
    VECTOR_FOR_EACH(mistake, &group->mistakes)
        log_warning("%s", error_text(*mistake));
    for (size_t i = 0; i < group->notes.count && !text_after(group->path, BUILT_IN); i++)
        log_warning("%s: %s", group->name, group->notes.items[i]);
}

void health_log_introduce(const struct cpu_counters *cpu_counters)
{
    const struct machine *machine = cpu_counters->machine;

    log_info("version %s on %s: %d CPUs in %d socket%s", HPMON_VERSION, machine->description->title,
             cpuset_count(&machine->cpus), cpu_counters->topology->count[DOMAIN_SOCKET],
             cpu_counters->topology->count[DOMAIN_SOCKET] == 1 ? "" : "s");
    VECTOR_FOR_EACH(group, &cpu_counters->groups)
        log_mistakes(*group);
    log_missing_metrics(cpu_counters);
    health_log_hidden_groups(cpu_counters);
}

/* What was last said of a group; STATE_COUNT at first. NULL when memory runs out. */
static enum count_state *said_of(struct health_log *log, const char *group)
{
    const enum count_state nothing = STATE_COUNT;

    return map_get_or_add(&log->states, &log->arena, group, &nothing, sizeof nothing);
}

static bool same_news(const struct group_health *a, const struct group_health *b)
{
    return a->worst == b->worst && a->cpus[a->worst] == b->cpus[b->worst] &&
           same_cause(a->reason, b->reason);
}

/* One line for all the groups that have the same news as the one at `first`. */
static void announce(struct health_log *log, const struct cpu_counters *cpu_counters, size_t first)
{
    const struct group_health *news = &cpu_counters->health[first];
    int cpus = news->cpus[news->worst];
    struct casualties all = { news->reason };
    struct arena arena = { 0 };

    for (size_t i = first; i < cpu_counters->groups.count; i++) {
        enum count_state *said = said_of(log, cpu_counters->groups.items[i]->name);

        if (!said || *said == news->worst || !same_news(news, &cpu_counters->health[i]))
            continue;
        *said = news->worst;
        add_group(&arena, &all, cpu_counters->groups.items[i], cpu_counters->health[i].reason);
    }
    if (!news->reason)
        log_info("measuring %s on %d CPU%s", join(&arena, &all.groups), cpus, cpus == 1 ? "" : "s");
    else if (cpus == cpuset_count(&cpu_counters->machine->cpus))
        log_warning("cannot measure %s: %s", join(&arena, &all.groups), explain(&arena, &all));
    else
        log_warning("cannot measure %s on %d of the CPUs: %s", join(&arena, &all.groups), cpus,
                    explain(&arena, &all));
    arena_free(&arena);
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
