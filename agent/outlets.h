/* Where snapshots go: the endpoint and the sinks, each on a thread of its own. */
#pragma once

#include "config/config.h"
#include "exporters/http_server.h"
#include "exporters/influx_sink.h"

/* Zeroed means none. */
struct outlets {
    struct http_server *server;
    struct influx_sink **sinks;
    size_t sink_count;
};

/* Stop them also after a failure. */
int outlets_start(struct outlets *outlets, const struct config *config, struct error *err);
/* Moves from the config that they run on to another. A sink whose settings are the same keeps its
 * queue. After a failure nothing has changed. */
int outlets_reload(struct outlets *outlets, const struct config *old_config,
                   const struct config *new_config, struct error *err);
void outlets_publish(const struct outlets *outlets, struct snapshot *snapshot);
void outlets_stop(struct outlets *outlets);
