/* Pushes snapshots to one database. A sink has a thread of its own, which takes no signals and
 * inherits the CPU affinity of the thread that starts it. It logs its failures and recoveries. */
#pragma once

#include "common/endpoints.h"
#include "common/error.h"
#include "common/os/system_ops.h"
#include "common/snapshot/snapshot.h"

struct sink;
struct sink_revision;

struct sink_stats {
    uint64_t points_sent;
    uint64_t points_dropped; /* pushed out by a bound, damaged or refused; in earlier runs too */
    uint64_t failed_requests;
    uint64_t queued_bytes;  /* the backlog in memory, with what is being sent */
    uint64_t spooled_bytes; /* the backlog on disk, compressed */
    uint64_t backlog_points;
    double backlog_fullness;    /* from 0 to 1, at which points are dropped */
    bool starting;              /* the figures of earlier runs are yet to be read */
    bool failing;               /* the last request did, or the spool does */
    int64_t last_error_wall_ns; /* 0: there was none */
    char last_error[512];       /* outside text without secrets; outlasts the recovery */
};

/* Makes a sink that does nothing until it is released, so stopping it before leaves no trace.
 * Borrows `os`, whose clocks its thread reads, and retains the settings' memory. Make all sinks and
 * revisions on one thread, as libcurl's global setup demands. */
int sink_open(const struct system_ops *os, const struct sink_settings *settings, struct sink **out,
              struct error *err);
/* Does not wait. A spool serves one sink at a time: a second one queues in memory until the first
 * has left it. */
void sink_release(struct sink *sink);
/* Valid until the next reload. */
const struct sink_settings *sink_settings(const struct sink *sink);
/* Neither waits for the network nor renders. Retains the snapshot until the sink's thread has
 * rendered it, which it does at once, even in the middle of a request. */
void sink_publish(struct sink *sink, struct snapshot *snapshot);
struct sink_stats sink_stats(struct sink *sink);

/* All that can fail in a change of settings, done beforehand. Retains their memory. */
int sink_revision_new(const struct sink_settings *settings, struct sink_revision **out,
                      struct error *err);
void sink_revision_free(struct sink_revision *revision); /* accepts NULL */
/* Has the sink read its token, password and CA again, and retry at once. It takes over the
 * revision, if there is one, and keeps its backlog and figures. Does not wait. */
void sink_reload(struct sink *sink, struct sink_revision *revision);

/* The sinks spend the same one second on what is still queued, and log what is lost. Threads that
 * a disk holds up for a few seconds more are left to end by themselves. Skips those that are NULL.
 */
void sinks_stop(struct sink *const *sinks, size_t count);
