#include "agent/series/publisher.h"

#include "agent/lending/relay_store.h"
#include "agent/series/overview.h"

#include <unistd.h>

int publisher_open(struct publisher *p, const struct cpu_counters *cpu_counters,
                   const struct config *config, struct totals *totals, struct error *err)
{
    struct outputs outputs;

    *p = (struct publisher){ layout_new(config->labels.items, config->labels.count) };
    if (!p->layout)
        return error_no_memory(err);

    int rc = outputs_select(&outputs, cpu_counters, config, err);
    if (rc || (rc = host_watch_check(&config->host, err)))
        return rc;

    struct series_builder builder = { cpu_counters, config, &cpu_counters->machine->arena,
                                      p->layout, totals };
    p->metrics = metric_series_declare(&builder, &outputs);
    p->jobs = job_series_declare(&builder, &outputs);
    p->host = host_series_declare(&builder);
    p->gpus = gpu_series_declare(&builder);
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

struct snapshot *publisher_fill(struct publisher *p, const struct window *window, uint64_t sequence)
{
    const struct system_ops *os = window->cpu_counters->machine->os;
    struct snapshot *snapshot = snapshot_pool_take(&p->pool, p->layout);

    relay_store_note_jobs(p->relay, window->jobs);
    if (!snapshot)
        return NULL;
    snapshot->sequence = sequence;
    snapshot->wall_ns = os->wall_ns(os);
    /* Each time, since a diskless node may learn its name after the agent has started. */
    gethostname(snapshot->hostname, sizeof snapshot->hostname - 1);
    metric_series_fill(p->metrics, window, snapshot);
    job_series_fill(p->jobs, window, snapshot);
    relay_store_fill(p->relay, window);
    host_series_fill(p->host, window, snapshot);
    gpu_series_fill(p->gpus, window, snapshot);
    group_series_fill(p->groups, window, snapshot);
    event_series_fill(p->events, window, snapshot);
    self_series_fill(p->self, window, snapshot);
    overview_fill(window->cpu_counters, p->latest, snapshot);
    snapshot_release(p->latest);
    p->latest = snapshot_retain(snapshot);
    return snapshot;
}

void publisher_close(struct publisher *p)
{
    job_series_close(p->jobs);
    gpu_series_close(p->gpus);
    host_series_close(p->host);
    snapshot_pool_free(&p->pool);
    snapshot_release(p->latest);
    layout_release(p->layout);
    *p = (struct publisher){ 0 };
}
