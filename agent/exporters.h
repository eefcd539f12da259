/* Where snapshots go: the endpoint and the sinks, each on a thread of its own. */
#pragma once

#include "config/config.h"
#include "exporters/http/server.h"
#include "exporters/push/sink.h"
#include "exporters/spool/roster.h"

#include <limits.h>

/* Zeroed means none. */
struct exporters {
    const struct system_ops *os;
    struct http_server *server;
    struct sink **sinks;
    size_t sink_count;
    struct worker *departure; /* of the sinks that reloads have removed */
    struct roster roster;
    char spools[PATH_MAX]; /* the folder of the default ones; empty if there is none */
};

/* What a reload will do to the sinks, with an entry for each of the new config's. */
struct sinks_change {
    struct sink **sinks;              /* running ones that carry on, or new ones that wait */
    struct sink_revision **revisions; /* NULL for a sink that has its settings already */
    size_t count;
    struct roster roster;
};

/* Reads the files that the endpoint and the sinks need, and starts nothing. */
int exporters_check(const struct config *config, struct error *err);
/* Stop them also after a failure. A sink whose files are unusable starts, and waits for them. */
int exporters_start(struct exporters *exporters, const struct system_ops *os,
                    const struct config *config, struct error *err);
/* After a failure nothing has changed. */
int exporters_reload_endpoint(struct exporters *exporters, const struct config *config,
                              struct error *err);
/* Does all that can fail, and changes nothing. Commit or abandon the change; after a failure,
 * abandon it. */
int exporters_prepare_sinks(const struct exporters *exporters, const struct config *config,
                            struct sinks_change *change, struct error *err);
/* Does not wait for the sinks that are no longer wanted. */
void exporters_commit_sinks(struct exporters *exporters, struct sinks_change *change);
void exporters_abandon_sinks(const struct exporters *exporters, struct sinks_change *change);
void exporters_publish(const struct exporters *exporters, struct snapshot *snapshot);
void exporters_stop(struct exporters *exporters);
