/* Gets one sink's points from snapshots into the database: queueing, batching, retrying and
 * logging. It waits for the network only in a step or a flush. For one thread at a time. */
#pragma once

#include "exporters/push/client.h"
#include "exporters/push/sink.h"

struct delivery;

/* Borrows all three, and touches no file. NULL when memory runs out. */
struct delivery *delivery_new(const struct system_ops *os, const struct sink_settings *settings,
                              struct push_client *client);
void delivery_load(struct delivery *delivery); /* what an earlier run has spooled */
void delivery_reload(struct delivery *delivery);
/* Borrows other settings, and a client that was opened with them. The backlog and the
 * figures stay. A request that is under way is given up, and its points are sent again. */
void delivery_change(struct delivery *delivery, const struct sink_settings *settings,
                     struct push_client *client);
/* Renders the snapshot into the backlog, and does not keep it. */
void delivery_add(struct delivery *delivery, const struct snapshot *snapshot);
/* Counts points that were lost before they came here. */
void delivery_count_lost(struct delivery *delivery, uint64_t points);
/* Does what is due, and waits for the server, a retry's time or a readable wake_fd. */
void delivery_step(struct delivery *delivery, int wake_fd);
struct sink_stats delivery_stats(const struct delivery *delivery);

/* Saves the backlog, and sends what is fresh or only in memory without delay, until the first
 * failure or for the given time. */
void delivery_flush(struct delivery *delivery, int64_t duration_ns);
void delivery_close(struct delivery *delivery); /* logs what is lost; accepts NULL */
