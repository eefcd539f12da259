#include "agent/verify/bench.h"

#include <string.h>
#include <unistd.h>

#define IDLE_NS (100 * NS_PER_MS)

static int start(struct bench *bench, const struct config *config, const struct topic *topic,
                 bool per_task, struct error *err)
{
    struct meter *meter = &bench->meter;
    struct plan_options options = { VIEW_EXPORTS, .pack = true, .per_task = per_task };
    int rc = 0;

    *meter = (struct meter){ meter->machine, meter->topology };
    cpuset_add(&options.cpus, bench->cpu);
    for (size_t i = 0; !rc && i < MAX_TOPIC_GROUPS && topic->groups[i]; i++)
        rc = meter_add_group(meter, config, (struct config_name){ topic->groups[i] }, err);
    if (!rc)
        rc = plan_make(meter->machine, meter->groups.items, meter->groups.count, &options,
                       &meter->plan, err);
    if (!rc)
        rc = session_open(meter->plan, &(struct session_target){ getpid() }, &meter->session, err);
    return rc;
}

static bool is_denied(const struct bench *bench)
{
    VECTOR_FOR_EACH(group, &bench->meter.groups)
        if (group_status(*group, session_counts(bench->meter.session), bench->cpu).state ==
            STATE_DENIED)
            return true;
    return false;
}

static int allocate_counts(struct bench *bench, struct error *err)
{
    const struct plan *plan = bench->meter.plan;
    struct arena *arena = &plan->machine->arena;
    struct tally **tallies = arena_array(arena, plan->bundles.count, sizeof *tallies);

    bench->per_run = *session_counts(bench->meter.session);
    bench->per_run.tallies = tallies;
    for (size_t i = 0; tallies && i < plan->bundles.count; i++) {
        tallies[i] =
            arena_array(arena, plan->bundles.items[i]->unit->sites.count, sizeof **tallies);
        if (!tallies[i])
            return error_no_memory(err);
    }
    return tallies ? 0 : error_no_memory(err);
}

int bench_open(struct bench *bench, const struct meter *discovered, const struct topic *topic,
               int cpu, struct error *err)
{
    static const struct config plain; /* user mode only: what the kernel adds is not known */

    *bench = (struct bench){ *discovered, .cpu = cpu };

    int rc = start(bench, &plain, topic, false, err);
    if (!rc && is_denied(bench)) {
        bench_close(bench);
        rc = start(bench, &plain, topic, true, err);
    }
    if (!rc)
        rc = outputs_select(&bench->outputs, &bench->meter, &plain, err);
    return rc ? rc : allocate_counts(bench, err);
}

void bench_close(struct bench *bench)
{
    session_close(bench->meter.session);
    bench->meter.session = NULL;
}

static const struct output *find_output(const struct bench *bench, const char *metric)
{
    VECTOR_FOR_EACH(output, &bench->outputs)
        if (!strcmp(output->quantity.name, metric))
            return output;
    return NULL;
}

static struct status output_status(const struct bench *bench, const struct output *output)
{
    const struct counts *counts = session_counts(bench->meter.session);
    struct status first = metric_status(output->parts[0], counts, bench->cpu);
    struct status second =
        output->parts[1] ? metric_status(output->parts[1], counts, bench->cpu) : first;
    struct status worse = second.state > first.state ? second : first;

    worse.multiplexed = first.multiplexed || second.multiplexed;
    return worse;
}

/* For a name that the agent would not export: the metric's own reason, or else its groups'. */
static struct status explain_absence(const struct bench *bench, const char *name)
{
    static const struct error absent = { ENOTSUP, "no group exports it on this CPU" };
    const struct counts *counts = session_counts(bench->meter.session);
    const char *part = quantity_find(name)->sum_of[0];

    VECTOR_FOR_EACH(group, &bench->meter.groups)
        VECTOR_FOR_EACH(metric, &(*group)->exports)
            if (!strcmp((*metric)->name, name) || (part && !strcmp((*metric)->name, part))) {
                struct status status = metric_status(*metric, counts, bench->cpu);

                if (status.state >= STATE_UNSUPPORTED)
                    return status;
            }

    const struct error *problem = bench->meter.groups.items[0]->problem;
    return (struct status){ STATE_UNSUPPORTED, problem ? problem : &absent };
}

struct status bench_prospect(const struct bench *bench, const char *metric)
{
    const struct output *output = find_output(bench, metric);
    struct status status = output ? output_status(bench, output) : explain_absence(bench, metric);

    return status.state >= STATE_UNSUPPORTED ? status : (struct status){ STATE_MEASURING };
}

/* Every run does the same work, but not in the same time. So that counts from different slices
 * add up exactly, each tally's time is restated as its number of runs. */
static void restate_in_runs(struct bench *bench)
{
    const struct plan *plan = bench->meter.plan;

    VECTOR_FOR_EACH(bundle, &plan->bundles) {
        int runs = 0;

        for (int slice = 0; slice < plan->slice_count; slice++)
            runs += (int)((*bundle)->slices >> slice & 1);
        for (int site = 0; site < (int)(*bundle)->unit->sites.count; site++) {
            struct tally tally = *counts_at(session_counts(bench->meter.session), *bundle, site);

            if (tally.on_seconds > 0)
                tally.counted_seconds = runs * (tally.counted_seconds / tally.on_seconds);
            tally.on_seconds = runs;
            bench->per_run.tallies[(*bundle)->index][site] = tally;
        }
    }
}

void bench_measure(struct bench *bench, const struct work *work, void *data)
{
    const struct host *host = bench->meter.machine->host;
    struct session *session = bench->meter.session;
    int slices = bench->meter.plan->slice_count;
    int64_t start_ns = host->monotonic_ns(host);

    session_clear(session);
    for (int slice = 0; slice < slices; slice++) {
        session_switch(session, (slice_set)1 << slice, false);
        if (work)
            work_run(work, data);
        else
            host->wait(host, host->monotonic_ns(host) + IDLE_NS, -1);
        session_switch(session, 0, true);
    }
    bench->run_seconds = ns_to_seconds(host->monotonic_ns(host) - start_ns) / slices;
    restate_in_runs(bench);
}

struct result bench_result(const struct bench *bench, const char *metric)
{
    const struct output *output = find_output(bench, metric);
    const struct scope scope = { &bench->cpu, 1 };
    struct result result = { output_status(bench, output), .shared = output->parts[0]->shared };
    double variables[VARIABLE_COUNT];

    machine_variables(bench->meter.machine, 1, variables);
    for (size_t i = 0; i < COUNT_OF(output->parts) && output->parts[i]; i++)
        result.value +=
            output->scale * metric_evaluate(output->parts[i], &bench->per_run, &scope, variables);
    return result;
}
