/* A stopwatch on a meter's GPUs: for a run, a set of the library or a marked region. Spans nest and
 * overlap freely. */
#pragma once

#include "groups/gpu/meter.h"

/* What one GPU did in some intervals. */
struct gpu_tally {
    double seconds;
    double brief_seconds;  /* in intervals that are too short for NVML */
    double failed_seconds; /* in those that lack a sample at either end */
    struct gpu_amounts amounts;
};

/* Lives as long as the meter. */
struct gpu_span {
    struct gpu_meter *meter;
    struct gpu_tally *last, *total; /* by column: the last interval, and all */
    bool running;

    /* Private. */
    size_t mark;
    struct gpu_interval *intervals;
    int64_t asked_ns, answered_ns; /* around the mark that began this interval */
};

/* NULL when memory runs out. */
struct gpu_span *gpu_span_new(struct gpu_meter *meter);

/* These return the first column that failed, or -1. A start drops an interval that is under way. A
 * lap ends one and begins the next, and a stop ends one; both need a running span. */
int gpu_span_start(struct gpu_span *span);
int gpu_span_lap(struct gpu_span *span);
int gpu_span_stop(struct gpu_span *span);
void gpu_span_reset(struct gpu_span *span);

/* A total's growth, or the mean over time of the other kinds. NaN is unknown. */
double gpu_tally_value(const struct gpu_tally *tally, enum gpu_counter counter);
/* Those of the group's events, in their order. */
void gpu_tally_events(const struct gpu_tally *tally, const struct group *group, double *events);

/* Prints why events are unknown in the span's total, each reason once. True if any is. */
bool gpu_span_warn(const struct gpu_span *span, const struct group *group, const char *subject);
