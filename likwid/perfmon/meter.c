#include "likwid/perfmon/meter.h"

#include "common/log.h"
#include "groups/checks/audit.h"
#include "groups/metrics/status.h"

#include <string.h>

static int make_meter(struct meter *meter, const char *text, struct error *err)
{
    struct machine *machine = meter->state->machine;
    const struct plan_options wishes = { VIEW_TABLES, .pack = true,
                                         .per_task = meter->process != EVERY_TASK,
                                         .cpus = meter->state->cpu_set };
    const struct session_target target = { meter->process, .with_threads = true };
    struct plan *plan;
    int rc = group_lookup(machine, text, &meter->group, err);

    if (rc || (rc = plan_make(machine, &meter->group, 1, &wishes, &plan, err)))
        return rc;
    if (!counts_allocate(&meter->total, plan) || !counts_allocate(&meter->last, plan))
        return error_no_memory(err);
    return session_open(plan, &target, &meter->session, err);
}

const struct error *meter_failure(const struct meter *meter, int cpu)
{
    const struct counts *counts = session_counts(meter->session);

    VECTOR_FOR_EACH(event_group, &counts->plan->event_groups) {
        int pmu_instance = (*event_group)->pmu_set->pmu_instance_of[cpu];

        if (pmu_instance >= 0 &&
            counts_at(counts, *event_group, pmu_instance)->state >= STATE_FAILED)
            return &counts->failures[(*event_group)->index];
    }
    return NULL;
}

static int check_open(const struct meter *meter, struct error *err)
{
    CPUSET_FOR_EACH(cpu, &meter->state->cpu_set) {
        const struct error *failure = meter_failure(meter, cpu);

        if (failure) {
            *err = *failure;
            return error_prefix(err, "CPU %d", cpu);
        }
    }
    return 0;
}

/* The limit is the host program's, so it is raised only where it is in the way. */
static int ensure_open(struct meter *meter, struct error *err)
{
    int rc = check_open(meter, err);

    if (rc != -EMFILE)
        return rc;
    raise_descriptor_limit();
    session_close(meter->session); /* or there is no descriptor to list the threads with */
    rc = session_reopen(meter->session, err);
    return rc ? rc : check_open(meter, err);
}

/* NULL if some CPU can count the event. */
static const struct error *obstacle(const struct meter *meter, const struct metric *event)
{
    const struct error *reason = NULL;

    CPUSET_FOR_EACH(cpu, &meter->state->cpu_set)
        if (!(reason = metric_status(event, session_counts(meter->session), cpu).reason))
            break;
    return reason;
}

static int check_usable(const struct meter *meter, struct error *err)
{
    error_record(err, EINVAL, "it has none");
    VECTOR_FOR_EACH(event, &meter->group->events) {
        if ((*event)->incidental)
            continue;

        const struct error *reason = obstacle(meter, *event);
        if (!reason)
            return 0;
        *err = *reason;
    }
    return error_prefix(err, "no event of the group %s can be counted", meter->group->name);
}

static bool was_said(const struct meter *meter, const struct error *last,
                     const struct error *reason)
{
    VECTOR_FOR_EACH(mistake, &meter->group->mistakes)
        if (!strcmp((*mistake)->message, reason->message))
            return true;
    return last && !strcmp(last->message, reason->message);
}

/* One line for a run of events with the same cause, such as all the memory channels. */
static void warn_of_obstacles(const struct meter *meter)
{
    const struct error *last = NULL;

    VECTOR_FOR_EACH(event, &meter->group->events) {
        const struct error *reason = (*event)->incidental ? NULL : obstacle(meter, *event);

        if (reason && !was_said(meter, last, reason))
            log_warning("%s cannot be counted: %s", (*event)->name, error_text(reason));
        last = reason;
    }
}

int meter_open(const struct perfmon *state, struct perfmon_set *set, pid_t process,
               struct error *err)
{
    bool is_new = !set->meter || set->meter->process != process;
    struct meter *meter = is_new ? ARENA_NEW(&state->machine->arena, struct meter) : set->meter;

    if (!meter)
        return error_no_memory(err);
    if (is_new)
        *meter = (struct meter){ state, process };

    int rc = is_new ? make_meter(meter, set->text, err) : session_reopen(meter->session, err);
    if (rc || (rc = ensure_open(meter, err)) || (rc = check_usable(meter, err))) {
        session_close(meter->session);
        return rc;
    }
    if (is_new)
        warn_of_obstacles(meter);
    set->meter = meter;
    return 0;
}

/* No stop: after a fork, that would stop the parent's counters too. */
void meter_close(struct meter *meter)
{
    if (!meter)
        return;
    session_close(meter->session);
    meter->running = false;
}

static int64_t now_ns(const struct meter *meter)
{
    const struct system_ops *os = meter->state->machine->os;

    return os->monotonic_ns(os);
}

/* All slices at once: where they do not fit together, the kernel makes them take turns. */
void meter_start(struct meter *meter)
{
    meter->since_ns = now_ns(meter);
    session_switch(meter->session, EVERY_SLICE, false);
    meter->running = true;
}

static void end_pmu_instance_interval(struct meter *meter, const struct event_group *event_group,
                                      size_t pmu_instance)
{
    const struct reading *now =
        counts_at(session_counts(meter->session), event_group, (int)pmu_instance);
    struct reading *total = &meter->total.readings[event_group->index][pmu_instance];
    struct reading *last = &meter->last.readings[event_group->index][pmu_instance];
    bool is_trusted = last->is_trusted;

    *last = (struct reading){ now->state, now->on_seconds - total->on_seconds,
                              now->counted_seconds - total->counted_seconds, last->counts,
                              .is_trusted = is_trusted };
    *total = (struct reading){ now->state, now->on_seconds, now->counted_seconds, total->counts };
    for (size_t i = 0; i < event_group->count; i++) {
        last->counts[i] = now->counts[i] - total->counts[i];
        total->counts[i] = now->counts[i];
    }
}

static void audit(struct meter *meter)
{
    const struct error *failure = audit_counts(&meter->last);

    audit_counts(&meter->total);
    if (failure && !meter->has_withheld)
        log_warning("some counts of %s are withheld: %s", meter->group->name, error_text(failure));
    meter->has_withheld |= failure != NULL;
}

static void end_interval(struct meter *meter, slice_set to_run)
{
    int64_t end_ns = now_ns(meter);

    session_switch(meter->session, to_run, true);
    meter->last_seconds = ns_to_seconds(end_ns - meter->since_ns);
    meter->total_seconds += meter->last_seconds;
    meter->since_ns = end_ns;
    VECTOR_FOR_EACH(event_group, &meter->total.plan->event_groups)
        for (size_t pmu_instance = 0; pmu_instance < (*event_group)->pmu_set->pmu_instances.count;
             pmu_instance++)
            end_pmu_instance_interval(meter, *event_group, pmu_instance);
    audit(meter);
}

void meter_read(struct meter *meter)
{
    end_interval(meter, EVERY_SLICE);
}

void meter_read_cpu(struct meter *meter, int cpu)
{
    session_collect_cpu(meter->session, cpu);
    VECTOR_FOR_EACH(event_group, &meter->total.plan->event_groups)
        if ((*event_group)->pmu_set->pmu_instance_of[cpu] >= 0)
            end_pmu_instance_interval(meter, *event_group,
                                      (size_t)(*event_group)->pmu_set->pmu_instance_of[cpu]);
    audit(meter);
}

void meter_stop(struct meter *meter)
{
    end_interval(meter, 0);
    meter->running = false;
}
