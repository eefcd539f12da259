#include "agent/outlets.h"

#include "common/log.h"
#include "exporters/push/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int outlets_check(const struct config *config, struct error *err)
{
    int rc = http_server_check(&config->listen, err);

    for (size_t i = 0; !rc && i < config->influxdb.count; i++)
        rc = sink_settings_check_files(&config->influxdb.items[i], err);
    return rc;
}

int outlets_start(struct outlets *outlets, const struct config *config, struct error *err)
{
    struct sinks_change change;

    *outlets = (struct outlets){ 0 };

    int rc = outlets_prepare_sinks(outlets, config, &change, err);
    if (!rc)
        rc = outlets_reload_endpoint(outlets, config, err);
    if (rc)
        outlets_abandon_sinks(outlets, &change);
    else
        outlets_commit_sinks(outlets, &change);
    return rc;
}

int outlets_reload_endpoint(struct outlets *outlets, const struct config *config, struct error *err)
{
    struct http_server **server = &outlets->server;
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

typedef bool likeness(const struct sink_settings *a, const struct sink_settings *b);

static bool same_name(const struct sink_settings *a, const struct sink_settings *b)
{
    return !strcmp(a->name, b->name);
}

static bool same_but_for_scheme(const struct sink_settings *a, const struct sink_settings *b)
{
    return !strcmp(a->name + strcspn(a->name, ":"), b->name + strcspn(b->name, ":"));
}

/* Gives each entry that has no sink yet a running one that is like it. */
static void match(const struct outlets *outlets, const struct config *config, likeness *alike,
                  struct sinks_change *change)
{
    for (size_t i = 0; i < change->count; i++)
        for (size_t j = 0; !change->sinks[i] && j < outlets->sink_count; j++)
            if (!is_among(change->sinks, change->count, outlets->sinks[j]) &&
                alike(sink_settings(outlets->sinks[j]), &config->influxdb.items[i]))
                change->sinks[i] = outlets->sinks[j];
}

int outlets_prepare_sinks(const struct outlets *outlets, const struct config *config,
                          struct sinks_change *change, struct error *err)
{
    size_t count = config->influxdb.count;
    int rc = 0;

    *change = (struct sinks_change){ calloc(count + 1, sizeof *change->sinks),
                                     calloc(count + 1, sizeof *change->revisions) };
    if (!change->sinks || !change->revisions)
        return error_no_memory(err);
    change->count = count;
    match(outlets, config, same_name, change);
    match(outlets, config, sink_settings_share_spool, change);
    match(outlets, config, same_but_for_scheme, change);
    for (size_t i = 0; !rc && i < count; i++) {
        const struct sink_settings *settings = &config->influxdb.items[i];

        if (!change->sinks[i])
            rc = sink_open(settings, &change->sinks[i], err);
        else if (!sink_settings_equal(sink_settings(change->sinks[i]), settings))
            rc = sink_revision_new(settings, &change->revisions[i], err);
    }
    return rc;
}

/* Frees the array too. */
static void stop_except(struct sink **sinks, size_t count, struct sink *const *keep,
                        size_t keep_count)
{
    for (size_t i = 0; i < count; i++)
        if (is_among(keep, keep_count, sinks[i]))
            sinks[i] = NULL;
    sinks_stop(sinks, count);
    free(sinks);
}

void outlets_commit_sinks(struct outlets *outlets, struct sinks_change *change)
{
    for (size_t i = 0; i < change->count; i++) {
        struct sink *sink = change->sinks[i];
        bool runs = is_among(outlets->sinks, outlets->sink_count, sink);

        if (runs)
            sink_reload(sink, change->revisions[i]);
        else
            sink_release(sink);
        if (!runs || change->revisions[i])
            log_info("pushing to %s", sink_settings(sink)->name);
    }
    stop_except(outlets->sinks, outlets->sink_count, change->sinks, change->count);
    outlets->sinks = change->sinks;
    outlets->sink_count = change->count;
    free(change->revisions);
}

void outlets_abandon_sinks(const struct outlets *outlets, struct sinks_change *change)
{
    for (size_t i = 0; i < change->count; i++)
        sink_revision_free(change->revisions[i]);
    free(change->revisions);
    stop_except(change->sinks, change->count, outlets->sinks, outlets->sink_count);
}

void outlets_publish(const struct outlets *outlets, struct snapshot *snapshot)
{
    http_server_publish(outlets->server, snapshot);
    for (size_t i = 0; i < outlets->sink_count; i++)
        sink_publish(outlets->sinks[i], snapshot);
}

void outlets_stop(struct outlets *outlets)
{
    sinks_stop(outlets->sinks, outlets->sink_count);
    http_server_stop(outlets->server);
    free(outlets->sinks);
    *outlets = (struct outlets){ 0 };
}
