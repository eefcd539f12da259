#include "agent/series/publisher.h"

#include "agent/control/relay_store.h"
#include "agent/jobs/attribution.h"
#include "agent/jobs/cuts.h"
#include "agent/series/overview.h"

#include <unistd.h>

int publisher_open(struct publisher *p, const struct cpu_counters *cpu_counters,
                   const struct config *config, struct error *err)
{
    struct series_setup setup = { cpu_counters, config, &cpu_counters->machine->arena };

    *p = (struct publisher){ 0 };

    int rc = exported_metrics_select(&p->exports, cpu_counters, config, err);
    if (rc || (rc = runner_check_config(config, err)) ||
        (rc = job_series_check_config(&setup, &p->exports, err)))
        return rc;
    p->first_part.config = p->job_part.config = p->host_part.config = p->gpu_part.config = config;
    p->metrics = metric_series_declare(&setup, &p->exports);
    p->attribution = job_attribution_declare(&setup, &p->exports);
    p->jobs = job_series_declare(&setup, &p->exports, p->attribution);
    p->events = event_series_declare(&setup);
    p->relay = relay_store_declare(&setup);
    return setup.failed ? error_no_memory(err) : 0;
}

void publisher_succeed(struct publisher *p, struct publisher *old)
{
    p->totals = old->totals;
    p->ledger = old->ledger;
    p->latest = old->latest;
    old->totals = (struct running_totals){ 0 };
    old->ledger = (struct ledger){ 0 };
    old->latest = NULL;
}

void publisher_add_job(void *publisher, const struct job_tracker *tracker, const struct job *job,
                       const struct job_rotation *rotation)
{
    struct publisher *p = publisher;

    job_series_add(p->jobs, &p->job_part, &p->ledger, tracker, job, rotation);
}

/* Without memory, the part is left out this once. */
static void attach(struct snapshot *whole, struct part_builder *builder)
{
    struct snapshot *part = part_finish(builder);

    if (whole && part)
        snapshot_attach(whole, part);
}

struct snapshot *publisher_fill(struct publisher *p, const struct finished_rotation *finished)
{
    p->first_part.overview_of = finished->cpu_counters;
    metric_series_emit(p->metrics, &p->first_part, finished, &p->totals);
    group_series_emit(&p->first_part, finished);
    event_series_emit(p->events, &p->first_part, finished, &p->totals);
    self_series_emit(&p->first_part, finished, &p->totals);
    job_series_begin(p->jobs, &p->job_part, &p->ledger, finished);
    job_cuts_tell_all(finished->jobs, finished->wall_ns);
    job_series_finish(p->jobs, &p->job_part);
    host_series_emit(&p->host_part, finished->runner);
    gpu_series_emit(&p->gpu_part, finished->runner, &p->totals);
    relay_store_fill(p->relay, finished);

    struct snapshot *snapshot = part_finish(&p->first_part);
    attach(snapshot, &p->job_part);
    attach(snapshot, &p->host_part);
    attach(snapshot, &p->gpu_part);
    if (!snapshot)
        return NULL;
    snapshot->wall_ns = finished->wall_ns;
    /* Each time, since a diskless node may learn its name after the agent has started. */
    gethostname(snapshot->hostname, sizeof snapshot->hostname - 1);
    overview_fill(finished->cpu_counters, p->latest, snapshot);
    snapshot_release(p->latest);
    p->latest = snapshot_retain(snapshot);
    return snapshot;
}

void publisher_close(struct publisher *p)
{
    part_close(&p->first_part);
    part_close(&p->job_part);
    part_close(&p->host_part);
    part_close(&p->gpu_part);
    snapshot_release(p->latest);
    ledger_clear(&p->ledger);
    arena_free(&p->totals.arena);
    *p = (struct publisher){ 0 };
}
