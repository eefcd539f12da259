/* Pushes snapshots to one database. A sink has a thread of its own, which takes no signals and
 * inherits the CPU affinity of the thread that starts it. It logs its failures and recoveries. */
#pragma once

#include "common/endpoints.h"
#include "common/error.h"
#include "common/snapshot.h"

struct influx_sink;

struct sink_stats {
    uint64_t points_sent;
    uint64_t points_dropped; /* pushed out by a bound, damaged on disk, or refused */
    uint64_t failed_requests;
    uint64_t queued_bytes;  /* the backlog in memory, with what is being sent */
    uint64_t spooled_bytes; /* the backlog on disk, likewise */
    uint64_t backlog_points;
    bool failing;               /* the last request did, or the spool does */
    int64_t last_error_wall_ns; /* 0: there was none */
    char last_error[512];       /* outside text without secrets; outlasts the recovery */
};

bool sink_settings_equal(const struct sink_settings *a, const struct sink_settings *b);

/* Touches neither the server nor a file, so neither can hold it up. Borrows nothing. Start all
 * sinks from one thread, as libcurl's global setup demands. A spool serves one sink at a time:
 * a second one queues in memory until the first has stopped. */
int influx_sink_start(const struct sink_settings *settings, struct influx_sink **out,
                      struct error *err);
/* Neither waits for the network nor renders. Retains the snapshot until the sink's thread has
 * rendered it, which it does at once, even in the middle of a request. */
void influx_sink_publish(struct influx_sink *sink, struct snapshot *snapshot);
struct sink_stats influx_sink_stats(struct influx_sink *sink);
/* Has the sink read its token, password and CA again, and retry at once. Does not wait. */
void influx_sink_reload(struct influx_sink *sink);
/* Spends at most a second on what is still queued, and logs what is lost. A thread that a disk
 * holds up for a few seconds more is left to end by itself. Accepts NULL. */
void influx_sink_stop(struct influx_sink *sink);
