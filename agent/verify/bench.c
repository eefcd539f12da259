#include "agent/verify/bench.h"

#include <string.h>
#include <unistd.h>

#define IDLE_NS (100 * NS_PER_MS)

static int start(struct bench *bench, const struct config *config, const struct topic *topic,
                 bool per_task, struct error *err)
{
    struct cpu_counters *cpu_counters = &bench->cpu_counters;
    struct plan_options options = { VIEW_EXPORTS, .pack = true, .per_task = per_task };
    int rc = 0;

    *cpu_counters = (struct cpu_counters){ cpu_counters->machine, cpu_counters->topology };
    cpuset_add(&options.cpus, bench->cpu);
    for (size_t i = 0; !rc && i < MAX_TOPIC_GROUPS && topic->groups[i]; i++)
        rc = cpu_counters_add_group(cpu_counters, config, (struct config_name){ topic->groups[i] },
                                    err);
    if (!rc)
        rc = plan_make(cpu_counters->machine, cpu_counters->groups.items,
                       cpu_counters->groups.count, &options, &cpu_counters->plan, err);
    if (!rc)
        rc = session_open(cpu_counters->plan, &(struct session_target){ getpid() },
                          &cpu_counters->session, err);
    return rc;
}

static bool is_denied(const struct bench *bench)
{
    VECTOR_FOR_EACH(group, &bench->cpu_counters.groups)
        if (group_status(*group, session_counts(bench->cpu_counters.session), bench->cpu).state ==
            STATE_DENIED)
            return true;
    return false;
}

int bench_open(struct bench *bench, const struct cpu_counters *discovered,
               const struct topic *topic, int cpu, struct error *err)
{
    static const struct config plain; /* user mode only: what the kernel adds is not known */

    *bench = (struct bench){ *discovered, .cpu = cpu };

    int rc = start(bench, &plain, topic, false, err);
    if (!rc && is_denied(bench)) {
        bench_close(bench);
        rc = start(bench, &plain, topic, true, err);
    }
    if (!rc)
        rc = exported_metrics_select(&bench->exports, &bench->cpu_counters, &plain, err);
    if (rc)
        return rc;
    return counts_allocate(&bench->per_run, bench->cpu_counters.plan) ? 0 : error_no_memory(err);
}

void bench_close(struct bench *bench)
{
    session_close(bench->cpu_counters.session);
    bench->cpu_counters.session = NULL;
}

static struct status export_status(const struct bench *bench, const struct exported_metric *export)
{
    const struct counts *counts = session_counts(bench->cpu_counters.session);
    struct status first = metric_status(export->parts[0], counts, bench->cpu);
    struct status second =
        export->parts[1] ? metric_status(export->parts[1], counts, bench->cpu) : first;
    struct status worse = second.state > first.state ? second : first;

    worse.multiplexed = first.multiplexed || second.multiplexed;
    return worse;
}

/* For a name that the agent would not export: the metric's own reason, or else its groups'. */
static struct status explain_absence(const struct bench *bench, const char *name)
{
    static const struct error absent = { ENOTSUP, "no group exports the metric on this CPU" };
    const struct counts *counts = session_counts(bench->cpu_counters.session);
    const char *part = quantity_find(name)->sum_of[0];

    VECTOR_FOR_EACH(group, &bench->cpu_counters.groups)
        VECTOR_FOR_EACH(metric, &(*group)->exports)
            if (!strcmp((*metric)->name, name) || (part && !strcmp((*metric)->name, part))) {
                struct status status = metric_status(*metric, counts, bench->cpu);

                if (status.state >= STATE_UNSUPPORTED)
                    return status;
            }

    const struct error *problem = bench->cpu_counters.groups.items[0]->problem;
    return (struct status){ STATE_UNSUPPORTED, problem ? problem : &absent };
}

struct status bench_prospect(const struct bench *bench, const char *metric)
{
    const struct exported_metric *export = exported_metrics_find(&bench->exports, metric);
    struct status status = export ? export_status(bench, export) : explain_absence(bench, metric);

    return status.state >= STATE_UNSUPPORTED ? status : (struct status){ STATE_MEASURING };
}

/* Every run does the same work, but not in the same time. So that counts from different slices
 * add up exactly, each reading's time is restated as its number of runs. */
static void restate_in_runs(struct bench *bench)
{
    const struct plan *plan = bench->cpu_counters.plan;

    VECTOR_FOR_EACH(event_group, &plan->event_groups) {
        int runs = 0;

        for (int slice = 0; slice < plan->slice_count; slice++)
            runs += (int)((*event_group)->slices >> slice & 1);
        for (int pmu_instance = 0; pmu_instance < (int)(*event_group)->pmu_set->pmu_instances.count;
             pmu_instance++) {
            struct reading reading =
                *counts_at(session_counts(bench->cpu_counters.session), *event_group, pmu_instance);

            if (reading.on_seconds > 0)
                reading.counted_seconds = runs * (reading.counted_seconds / reading.on_seconds);
            reading.on_seconds = runs;
            bench->per_run.readings[(*event_group)->index][pmu_instance] = reading;
        }
    }
}

void bench_measure(struct bench *bench, const struct work *work, void *data)
{
    const struct system_ops *os = bench->cpu_counters.machine->os;
    struct session *session = bench->cpu_counters.session;
    int slices = bench->cpu_counters.plan->slice_count;
    int64_t start_ns = os_now_ns(os);

    session_clear(session);
    for (int slice = 0; slice < slices; slice++) {
        session_switch(session, (slice_set)1 << slice, false);
        if (work)
            work_run(work, data);
        else
            os->wait(os, os_now_ns(os) + IDLE_NS, -1);
        session_switch(session, 0, true);
    }
    bench->run_seconds = ns_to_seconds(os_now_ns(os) - start_ns) / slices;
    restate_in_runs(bench);
}

struct result bench_result(const struct bench *bench, const char *metric)
{
    const struct exported_metric *export = exported_metrics_find(&bench->exports, metric);
    const struct scope scope = { &bench->cpu, 1 };
    struct result result = { export_status(bench, export), .shared = export->parts[0]->shared };
    double variables[VARIABLE_COUNT];

    machine_variables(bench->cpu_counters.machine, 1, variables);
    result.value = exported_metric_evaluate(export, &bench->per_run, &scope, variables);
    return result;
}
