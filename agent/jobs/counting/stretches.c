#include "agent/jobs/counting/stretches.h"

#include <string.h>

#define FOR_EACH_READING(event_group, pmu_instance, plan)                                          \
    VECTOR_FOR_EACH(event_group, &(plan)->event_groups)                                            \
        for (int(pmu_instance) = 0;                                                                \
             (pmu_instance) < (int)(*(event_group))->pmu_set->pmu_instances.count;                 \
             (pmu_instance)++)

void stretches_declare(struct stretches *s, struct series_setup *setup)
{
    const struct cpu_counters *counters = setup->cpu_counters;
    size_t cpus = (size_t)counters->machine->cpu_limit;

    *s = (struct stretches){ .session = counters->session,
                             .changed_ns = setup_array(setup, cpus, sizeof *s->changed_ns),
                             .taken_ns = setup_array(setup, cpus, sizeof *s->taken_ns) };
    setup->failed |=
        !counts_allocate(&s->latest, counters->plan) || !counts_allocate(&s->marks, counters->plan);
}

/* A CPU is taken to go on as it was last seen, if it was seen for half of its holders' time. So a
 * job's neighbours make it be read a few times when it is young, and never after that. */
static void add_unseen_neighbours(const struct stretches *s, struct cpuset *cpus, int64_t now_ns)
{
    const struct topology *topology = &s->marks.plan->machine->topology;
    struct cpuset sockets = { 0 };

    CPUSET_FOR_EACH(cpu, cpus)
        cpuset_add(&sockets, topology->places[cpu].index[DOMAIN_SOCKET]);
    CPUSET_FOR_EACH(cpu, &topology->cpus)
        if (s->changed_ns[cpu] &&
            now_ns - s->taken_ns[cpu] > s->taken_ns[cpu] - s->changed_ns[cpu] &&
            cpuset_has(&sockets, topology->places[cpu].index[DOMAIN_SOCKET]))
            cpuset_add(cpus, cpu);
}

void stretches_collect(struct stretches *s, const struct cpuset *cpus, bool weighs_work,
                       int64_t now_ns)
{
    struct cpuset taken = *cpus;

    if (weighs_work)
        add_unseen_neighbours(s, &taken, now_ns);
    session_collect_cpus(s->session, &taken);
    session_audit(s->session);
    CPUSET_FOR_EACH(cpu, &taken)
        s->taken_ns[cpu] = now_ns;
}

void stretches_note_change(struct stretches *s, const struct cpuset *cpus, int64_t now_ns)
{
    CPUSET_FOR_EACH(cpu, cpus)
        s->changed_ns[cpu] = now_ns;
}

/* A loan takes a reading back to 0, behind its mark. */
static bool has_grown(const struct stretches *s, const struct event_group *event_group,
                      int pmu_instance)
{
    return counts_at(session_counts(s->session), event_group, pmu_instance)->counted_seconds >
           counts_at(&s->marks, event_group, pmu_instance)->counted_seconds;
}

void stretches_refresh(struct stretches *s)
{
    FOR_EACH_READING(event_group, pmu_instance, s->marks.plan) {
        const struct reading *now =
            counts_at(session_counts(s->session), *event_group, pmu_instance);
        const struct reading *mark = counts_at(&s->marks, *event_group, pmu_instance);
        struct reading *latest = &s->latest.readings[(*event_group)->index][pmu_instance];

        if (has_grown(s, *event_group, pmu_instance)) {
            latest->counted_seconds = now->counted_seconds - mark->counted_seconds;
            latest->withheld = now->withheld;
            for (size_t i = 0; i < (*event_group)->count; i++)
                latest->counts[i] = now->counts[i] - mark->counts[i];
        } else if (now->state != STATE_MEASURING) {
            latest->counted_seconds = 0;
        }
    }
}

const struct reading *stretches_at(const struct stretches *s, const struct event_group *event_group,
                                   int pmu_instance)
{
    return has_grown(s, event_group, pmu_instance)
               ? counts_at(&s->latest, event_group, pmu_instance)
               : NULL;
}

void stretches_cut(struct stretches *s, const struct event_group *event_group, int pmu_instance)
{
    const struct reading *now = counts_at(session_counts(s->session), event_group, pmu_instance);
    struct reading *mark = &s->marks.readings[event_group->index][pmu_instance];

    mark->counted_seconds = now->counted_seconds;
    memcpy(mark->counts, now->counts, event_group->count * sizeof *mark->counts);
}

void stretches_rewind(struct stretches *s, int64_t now_ns)
{
    FOR_EACH_READING(event_group, pmu_instance, s->marks.plan)
        stretches_cut(s, *event_group, pmu_instance);
    CPUSET_FOR_EACH(cpu, &s->marks.plan->machine->topology.cpus)
        s->taken_ns[cpu] = now_ns;
}
