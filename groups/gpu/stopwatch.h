/* A stopwatch on a session's GPUs: for a run, a set of the library or a marked region. Stopwatches
 * nest and overlap freely. */
#pragma once

#include "groups/gpu/session.h"

/* What one GPU did in some intervals. */
struct gpu_counts {
    double seconds;
    double brief_seconds;  /* in intervals that are too short for NVML */
    double failed_seconds; /* in those that lack a sample at either end */
    struct gpu_amounts amounts;
};

/* Lives as long as the session. */
struct gpu_stopwatch {
    struct gpu_session *session;
    struct gpu_counts *last, *total; /* by column: the last interval, and all */
    bool running;

    /* Private. */
    size_t mark;
    struct gpu_interval *intervals;
    int64_t asked_ns, answered_ns; /* around the mark that began this interval */
};

/* NULL when memory runs out. */
struct gpu_stopwatch *gpu_stopwatch_new(struct gpu_session *session);

/* These return the first column that failed, or -1. A start drops an interval that is under way. A
 * lap ends one and begins the next, and a stop ends one; both need a running stopwatch. */
int gpu_stopwatch_start(struct gpu_stopwatch *stopwatch);
int gpu_stopwatch_lap(struct gpu_stopwatch *stopwatch);
int gpu_stopwatch_stop(struct gpu_stopwatch *stopwatch);
void gpu_stopwatch_reset(struct gpu_stopwatch *stopwatch);

/* A total's growth, or the mean over time of the other kinds. NaN is unknown. */
double gpu_counts_value(const struct gpu_counts *counts, enum gpu_counter counter);
/* Those of the group's events, in their order. */
void gpu_counts_events(const struct gpu_counts *counts, const struct group *group, double *events);

/* Prints why events are unknown in the stopwatch's total, each reason once. True if any is. */
bool gpu_stopwatch_warn(const struct gpu_stopwatch *stopwatch, const struct group *group,
                        const char *subject);
