#include "agent/exporters.h"

#include "agent/service/state_folders.h"
#include "common/log.h"
#include "common/os/worker.h"
#include "exporters/push/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int exporters_check(const struct config *config, struct error *err)
{
    int rc = http_server_check(&config->listen, err);

    for (size_t i = 0; !rc && i < config->sinks.count; i++)
        rc = sink_settings_check_files(&config->sinks.items[i], err);
    return rc;
}

int exporters_start(struct exporters *exporters, const struct system_ops *os,
                    const struct config *config, struct error *err)
{
    struct sinks_change change = { 0 };

    *exporters = (struct exporters){ os };

    int rc = state_folders_find_spools(exporters->spools, &exporters->roster, err);
    if (!rc)
        rc = exporters_prepare_sinks(exporters, config, &change, err);
    if (!rc)
        rc = exporters_reload_endpoint(exporters, config, err);
    if (rc)
        exporters_abandon_sinks(exporters, &change);
    else
        exporters_commit_sinks(exporters, &change);
    return rc;
}

int exporters_reload_endpoint(struct exporters *exporters, const struct config *config,
                              struct error *err)
{
    struct http_server **server = &exporters->server;
    char before[512];

    snprintf(before, sizeof before, "%s", *server ? http_server_url(*server) : "");

    int rc = http_server_reload(server, &config->listen, err);
    /* A pause publishes too. A rotation may be longer than an interval, and may start over. */
    if (!rc)
        http_server_limit_age(*server, 3 * config->interval_ns + 5 * NS_PER_S);
    if (!rc && *server && strcmp(before, http_server_url(*server)) != 0)
        log_info("serving %s", http_server_url(*server));
    return rc;
}

static bool is_among(struct sink *const *sinks, size_t count, const struct sink *sink)
{
    for (size_t i = 0; i < count; i++)
        if (sinks[i] == sink)
            return true;
    return false;
}

/* Takes the running sink of the entry's place, or opens one. */
static int prepare_sink(const struct exporters *exporters, struct sink_settings settings,
                        size_t entry, const char *spools, struct sinks_change *change,
                        struct error *err)
{
    size_t place = roster_place_of(&change->roster, entry);
    int running = exporters->roster.places[place].entry, rc = 0;
    struct buffer path = { 0 };

    if (!settings.spool_dir && spools)
        settings.spool_dir = roster_spool_path(spools, place, &path);
    else if (settings.spool_dir && !*settings.spool_dir)
        settings.spool_dir = NULL;
    if (running != NO_ENTRY)
        change->sinks[entry] = exporters->sinks[running];

    if (path.failed)
        rc = error_no_memory(err);
    else if (running == NO_ENTRY)
        rc = sink_open(exporters->os, &settings, &change->sinks[entry], err);
    else if (!sink_settings_equal(sink_settings(change->sinks[entry]), &settings))
        rc = sink_revision_new(&settings, &change->revisions[entry], err);
    buffer_free(&path);
    return rc;
}

int exporters_prepare_sinks(const struct exporters *exporters, const struct config *config,
                            struct sinks_change *change, struct error *err)
{
    size_t count = config->sinks.count;
    const char *spools = *exporters->spools ? exporters->spools : NULL;
    int rc = 0;

    *change = (struct sinks_change){ calloc(count + 1, sizeof *change->sinks),
                                     calloc(count + 1, sizeof *change->revisions) };
    if (!change->sinks || !change->revisions)
        return error_no_memory(err);
    change->count = count;
    change->roster = exporters->roster;
    rc = roster_assign(&change->roster, config->sinks.items, count, spools, err);
    for (size_t i = 0; !rc && i < count; i++)
        rc = prepare_sink(exporters, config->sinks.items[i], i, spools, change, err);
    return rc;
}

/* Sinks that send what they have, while a worker waits for that. */
struct departure {
    struct sink **sinks;
    size_t count;
    struct worker *earlier;
};

static void await_departure(struct worker *worker)
{
    if (worker)
        worker_await(worker, INT64_MAX);
    worker_finish(worker, INT64_MAX);
}

static void depart(void *argument)
{
    struct departure *departure = argument;

    sinks_stop(departure->sinks, departure->count);
    free(departure->sinks);
    await_departure(departure->earlier);
}

/* Returns how many are left. */
static size_t strike_out(struct sink **sinks, size_t count, struct sink *const *keep,
                         size_t keep_count)
{
    size_t left = 0;

    for (size_t i = 0; i < count; i++)
        if (!is_among(keep, keep_count, sinks[i]))
            sinks[left++] = sinks[i];
    return left;
}

/* Takes over the array. Without a thread to spare, it waits itself. */
static void stop_in_background(struct exporters *exporters, struct sink **sinks, size_t count)
{
    static const struct worker_ops ops = { "hpmon-depart", depart, free };
    struct worker *worker;
    struct departure *departure = count ? malloc(sizeof *departure) : NULL;
    struct error unused;

    if (departure)
        *departure = (struct departure){ sinks, count, exporters->departure };
    if (departure && !worker_run(&ops, departure, &worker, &unused)) {
        exporters->departure = worker;
        return;
    }
    sinks_stop(sinks, count);
    free(sinks);
    free(departure);
}

void exporters_commit_sinks(struct exporters *exporters, struct sinks_change *change)
{
    for (size_t i = 0; i < change->count; i++) {
        struct sink *sink = change->sinks[i];
        bool runs = is_among(exporters->sinks, exporters->sink_count, sink);

        if (runs)
            sink_reload(sink, change->revisions[i]);
        else
            sink_release(sink);
        if (!runs || change->revisions[i])
            log_info("pushing to %s", sink_settings(sink)->name);
    }
    stop_in_background(
        exporters, exporters->sinks,
        strike_out(exporters->sinks, exporters->sink_count, change->sinks, change->count));
    exporters->sinks = change->sinks;
    exporters->sink_count = change->count;
    exporters->roster = change->roster;
    free(change->revisions);
}

void exporters_abandon_sinks(const struct exporters *exporters, struct sinks_change *change)
{
    for (size_t i = 0; i < change->count; i++)
        sink_revision_free(change->revisions[i]);
    free(change->revisions);
    sinks_stop(change->sinks,
               strike_out(change->sinks, change->count, exporters->sinks, exporters->sink_count));
    free(change->sinks);
}

void exporters_publish(const struct exporters *exporters, struct snapshot *snapshot)
{
    http_server_publish(exporters->server, snapshot);
    for (size_t i = 0; i < exporters->sink_count; i++)
        sink_publish(exporters->sinks[i], snapshot);
}

void exporters_stop(struct exporters *exporters)
{
    sinks_stop(exporters->sinks, exporters->sink_count);
    await_departure(exporters->departure);
    http_server_stop(exporters->server);
    free(exporters->sinks);
    *exporters = (struct exporters){ 0 };
}
