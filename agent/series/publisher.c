#include "agent/series/publisher.h"

#include "agent/control/relay_store.h"
#include "agent/series/overview.h"

#include <unistd.h>

int publisher_open(struct publisher *p, const struct cpu_counters *cpu_counters,
                   const struct config *config, struct running_totals *totals, struct error *err)
{
    struct exported_metrics exports;

    *p = (struct publisher){ layout_new(config->labels.items, config->labels.count) };
    if (!p->layout)
        return error_no_memory(err);

    int rc = exported_metrics_select(&exports, cpu_counters, config, err);
    if (rc || (rc = runner_check_config(config, err)))
        return rc;

    struct series_builder builder = { cpu_counters, config, &cpu_counters->machine->arena,
                                      p->layout, totals };
    p->totals = totals;
    p->job_part.config = p->host_part.config = p->gpu_part.config = config;
    p->metrics = metric_series_declare(&builder, &exports);
    p->jobs = job_series_declare(&builder, &exports);
    p->groups = group_series_declare(&builder);
    p->events = event_series_declare(&builder);
    p->self = self_series_declare(&builder);
    p->relay = relay_store_declare(&builder);
    if (!builder.failed)
        overview_declare(&builder);
    return builder.failed ? error_no_memory(err) : 0;
}

void publisher_succeed(struct publisher *p, struct publisher *old)
{
    p->latest = old->latest;
    old->latest = NULL;
}

struct snapshot *publisher_fill(struct publisher *p, const struct finished_rotation *finished,
                                uint64_t sequence)
{
    struct snapshot *snapshot = snapshot_pool_take(&p->pool, p->layout);

    job_series_emit(p->jobs, &p->job_part, finished);
    part_finish(&p->job_part, snapshot);
    host_series_emit(&p->host_part, finished->runner);
    part_finish(&p->host_part, snapshot);
    gpu_series_emit(&p->gpu_part, finished->runner, p->totals);
    part_finish(&p->gpu_part, snapshot);
    if (!snapshot)
        return NULL;
    snapshot->sequence = sequence;
    snapshot->wall_ns = finished->wall_ns;
    /* Each time, since a diskless node may learn its name after the agent has started. */
    gethostname(snapshot->hostname, sizeof snapshot->hostname - 1);
    metric_series_fill(p->metrics, finished, snapshot);
    relay_store_fill(p->relay, finished);
    group_series_fill(p->groups, finished, snapshot);
    event_series_fill(p->events, finished, snapshot);
    self_series_fill(p->self, finished, snapshot);
    overview_fill(finished->cpu_counters, p->latest, snapshot);
    snapshot_release(p->latest);
    p->latest = snapshot_retain(snapshot);
    return snapshot;
}

void publisher_close(struct publisher *p)
{
    part_close(&p->job_part);
    part_close(&p->host_part);
    part_close(&p->gpu_part);
    snapshot_pool_free(&p->pool);
    snapshot_release(p->latest);
    layout_release(p->layout);
    *p = (struct publisher){ 0 };
}
