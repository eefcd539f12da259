/* hpmon check-config: what the agent would do with a config on this node. */
#include "agent/commands/commands.h"

#include "agent/exporters.h"
#include "agent/health_log.h"
#include "agent/series/publisher.h"
#include "agent/series/sink_metrics.h"
#include "agent/service/privileges.h"
#include "common/log.h"
#include "groups/metrics/status.h"

#include <stdio.h>
#include <stdlib.h>

static void print_groups(const struct meter *meter, const char *heading, slice_set slice)
{
    bool any = false;

    VECTOR_FOR_EACH(group, &meter->groups) {
        slice_set own = plan_group_slices(meter->plan, *group);

        if (slice == EVERY_SLICE ? own != EVERY_SLICE : own == EVERY_SLICE || !(own & slice))
            continue;
        printf("%s%s", any ? ", " : heading, (*group)->name);
        any = true;
    }
    if (any)
        putchar('\n');
}

static void print_plan(const struct meter *meter, const struct config *config)
{
    int slices = meter->plan->slice_count;

    printf("%s, %d CPUs\n", meter->machine->description->title,
           cpuset_count(&meter->machine->cpus));
    printf("a rotation every %g s, in %d slice%s\n", ns_to_seconds(config->interval_ns), slices,
           slices == 1 ? "" : "s");
    print_groups(meter, "always: ", EVERY_SLICE);
    for (int slice = 0; slice < slices; slice++) {
        char heading[32];

        snprintf(heading, sizeof heading, "slice %d: ", slice + 1);
        print_groups(meter, heading, (slice_set)1 << slice);
    }
    for (size_t i = 0; i < meter->groups.count; i++)
        if (meter->health[i].reason)
            printf("%s: %s: %s\n", state_name(meter->health[i].worst), meter->groups.items[i]->name,
                   error_text(meter->health[i].reason));
}

/* Returns the number of their series. */
static size_t print_host_collectors(const struct invocation *call, struct host_series *series)
{
    struct host_watch watch = { call->host };

    host_watch_configure(&watch, &call->config->host);
    host_watch_survey(&watch);
    host_watch_log(&watch);

    size_t count = host_series_lay_out(series, &watch), working = 0;
    for (size_t i = 0; i < host_collector_count; i++)
        if (watch.health[i].state == COLLECTOR_OK)
            printf("%s%s", working++ ? ", " : "host: ", host_collectors[i]->name);
    if (working)
        putchar('\n');
    host_watch_close(&watch);
    return count;
}

/* Without opening a driver, which may hang. */
static void print_gpu_series(const struct host *host, const struct config *config)
{
    bool may_have_gpus = false;

    for (enum gpu_vendor vendor = 0; config->gpus.enabled && vendor < GPU_VENDOR_COUNT; vendor++)
        may_have_gpus |= gpu_driver_is_installed(host, vendor);
    if (may_have_gpus)
        printf("up to %zu more series for each GPU\n", gpu_series_most_per_gpu());
}

static size_t report_mistakes(const struct meter *meter)
{
    size_t count = 0;

    VECTOR_FOR_EACH(group, &meter->groups) {
        VECTOR_FOR_EACH(mistake, &(*group)->mistakes)
            log_error("%s", error_text(*mistake));
        count += (*group)->mistakes.count;
    }
    return count;
}

/* Files and counters are then tried with the rights that the agent will have. */
static int become_agents_user(const struct invocation *call, struct error *err)
{
    const char *user = call->config->user;
    int rc = user ? privileges_find_user(user, &(struct account){ 0 }, err) : 0;

    return rc ? rc : privileges_drop(call->host, user, err);
}

int command_check_config(const struct invocation *call, struct error *err)
{
    struct meter meter;
    struct publisher publisher = { 0 };
    struct totals totals = { 0 };
    int rc = become_agents_user(call, err);

    if (rc)
        return rc;
    rc = meter_discover(&meter, call->host, call->config, err);
    if (!rc)
        rc = outlets_check(call->config, err);
    if (!rc)
        rc = meter_load(&meter, call->config, err);
    if (!rc)
        rc = meter_start(&meter, call->config, err);
    if (!rc)
        rc = publisher_open(&publisher, &meter, call->config, &totals, err);
    if (!rc) {
        health_log_hidden_groups(&meter);
        sink_metrics_log_missing(call->config, publisher.layout);
        print_plan(&meter, call->config);

        size_t host_series = print_host_collectors(call, publisher.host);
        printf("%zu series\n", publisher.layout->series.count + host_series);
        print_gpu_series(call->host, call->config);
        rc = report_mistakes(&meter) ? EXIT_FAILURE : EXIT_SUCCESS;
    }
    publisher_close(&publisher);
    meter_close(&meter);
    arena_free(&totals.arena);
    return rc;
}
