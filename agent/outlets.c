#include "agent/outlets.h"

#include "common/log.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int outlets_start(struct outlets *outlets, const struct config *config, struct error *err)
{
    *outlets =
        (struct outlets){ .sinks = calloc(config->influxdb.count + 1, sizeof *outlets->sinks) };
    if (!outlets->sinks)
        return error_no_memory(err);

    int rc = http_server_start(&config->listen, &outlets->server, err);
    if (rc)
        return rc;
    if (outlets->server)
        log_info("serving %s", http_server_url(outlets->server));
    VECTOR_FOR_EACH(settings, &config->influxdb) {
        if ((rc = influx_sink_start(settings, &outlets->sinks[outlets->sink_count], err)))
            return rc;
        outlets->sink_count++;
        log_info("pushing to %s", settings->name);
    }
    return 0;
}

static struct influx_sink *equal_sink(const struct outlets *outlets, const struct config *config,
                                      const struct sink_settings *settings)
{
    for (size_t i = 0; i < outlets->sink_count && i < config->influxdb.count; i++)
        if (sink_settings_equal(&config->influxdb.items[i], settings))
            return outlets->sinks[i];
    return NULL;
}

static bool has_sink(const struct outlets *outlets, const struct influx_sink *sink)
{
    for (size_t i = 0; i < outlets->sink_count; i++)
        if (outlets->sinks[i] == sink)
            return true;
    return false;
}

static void stop_sinks_except(struct outlets *outlets, const struct outlets *keeper)
{
    for (size_t i = 0; i < outlets->sink_count; i++)
        if (!has_sink(keeper, outlets->sinks[i]))
            influx_sink_stop(outlets->sinks[i]);
    free(outlets->sinks);
}

static int reload_server(struct http_server **server, const struct config *config,
                         struct error *err)
{
    char before[512];

    snprintf(before, sizeof before, "%s", *server ? http_server_url(*server) : "");

    int rc = http_server_reload(server, &config->listen, err);
    if (!rc && *server && strcmp(before, http_server_url(*server)) != 0)
        log_info("serving %s", http_server_url(*server));
    return rc;
}

int outlets_reload(struct outlets *outlets, const struct config *old_config,
                   const struct config *new_config, struct error *err)
{
    struct outlets next = { outlets->server,
                            calloc(new_config->influxdb.count + 1, sizeof *next.sinks) };
    int rc = next.sinks ? 0 : error_no_memory(err);

    for (size_t i = 0; !rc && i < new_config->influxdb.count; i++) {
        const struct sink_settings *settings = &new_config->influxdb.items[i];

        if ((next.sinks[i] = equal_sink(outlets, old_config, settings)))
            influx_sink_reload(next.sinks[i]);
        else if (!(rc = influx_sink_start(settings, &next.sinks[i], err)))
            log_info("pushing to %s", settings->name);
        next.sink_count += !rc;
    }
    if (!rc)
        rc = reload_server(&next.server, new_config, err);
    if (rc) {
        stop_sinks_except(&next, outlets);
        return rc;
    }
    stop_sinks_except(outlets, &next);
    *outlets = next;
    return 0;
}

void outlets_publish(const struct outlets *outlets, struct snapshot *snapshot)
{
    http_server_publish(outlets->server, snapshot);
    for (size_t i = 0; i < outlets->sink_count; i++)
        influx_sink_publish(outlets->sinks[i], snapshot);
}

void outlets_stop(struct outlets *outlets)
{
    while (outlets->sink_count)
        influx_sink_stop(outlets->sinks[--outlets->sink_count]);
    http_server_stop(outlets->server);
    free(outlets->sinks);
    *outlets = (struct outlets){ 0 };
}
