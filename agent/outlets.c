#include "agent/outlets.h"

#include "common/log.h"

#include <stdlib.h>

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
