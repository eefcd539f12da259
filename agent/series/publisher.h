/* Turns one plan's rotations into snapshots. */
#pragma once

#include "agent/series/series.h"

/* Zeroed means closed. */
struct publisher {
    struct layout *layout;
    struct relay_store *relay;

    /* Private. */
    struct metric_series *metrics;
    struct job_series *jobs;
    struct group_series *groups;
    struct event_series *events;
    struct self_series *self;
    struct part_builder job_part, host_part, gpu_part;
    struct running_totals *totals;
    struct snapshot_pool pool;
    struct snapshot *latest; /* a reference of its own: the next history goes on from it */
};

/* Close it before the CPU counters, also after a failure. */
int publisher_open(struct publisher *publisher, const struct cpu_counters *cpu_counters,
                   const struct config *config, struct running_totals *totals, struct error *err);
/* Takes over the history of the publisher that this new one replaces. */
void publisher_succeed(struct publisher *publisher, struct publisher *old);
/* Retain the snapshot to keep it past the next call. NULL when memory runs out. */
struct snapshot *publisher_fill(struct publisher *publisher,
                                const struct finished_rotation *finished, uint64_t sequence);
void publisher_close(struct publisher *publisher);
