/* Pushes snapshots to one InfluxDB. A sink has a thread of its own, which takes no signals and
 * inherits the CPU affinity of the thread that starts it. It logs its failures and recoveries. */
#pragma once

#include "common/endpoints.h"
#include "common/error.h"
#include "common/snapshot.h"

struct influx_sink;

struct sink_stats {
    uint64_t points_sent;
    uint64_t points_dropped; /* pushed out of a full queue, or in a batch that was refused */
    uint64_t failed_requests;
    uint64_t queued_bytes; /* the batch that is being sent included */
};

/* Does not contact the server, which may be down. Borrows nothing. Start and stop all sinks
 * from one thread, as libcurl's global setup demands. */
int influx_sink_start(const struct sink_settings *settings, struct influx_sink **out,
                      struct error *err);
/* Neither waits for the network nor renders. Retains the snapshot until the sink's thread has
 * rendered it, which it does at once, even in the middle of a request. */
void influx_sink_publish(struct influx_sink *sink, struct snapshot *snapshot);
struct sink_stats influx_sink_stats(struct influx_sink *sink);
/* Spends at most a second on what is still queued, and logs what is lost. Accepts NULL. */
void influx_sink_stop(struct influx_sink *sink);
