/* The agent's engine and exported metrics, around one piece of work on one CPU. */
#pragma once

#include "agent/series/exported_metrics.h"
#include "agent/verify/work.h"
#include "groups/metrics/status.h"

struct bench {
    /* These borrow their machine, and so are not for cpu_counters_close(). */
    struct cpu_counters cpu_counters;
    struct exported_metrics exports;
    int cpu;
    struct counts per_run; /* the latest measurement, on a clock that ticks once per run */
    double run_seconds;    /* the mean length of its runs */
};

/* Counts the whole CPU if that is allowed, and else this process. The caller runs on that CPU.
 * Close the bench after a failure too. */
int bench_open(struct bench *bench, const struct cpu_counters *discovered,
               const struct topic *topic, int cpu, struct error *err);
void bench_close(struct bench *bench);

/* Why the metric cannot be counted at all, or STATE_MEASURING. */
struct status bench_prospect(const struct bench *bench, const char *metric);

/* Runs the work once for each slice of the plan. Without work, it sleeps a while instead. */
void bench_measure(struct bench *bench, const struct work *work, void *data);

struct result {
    struct status status;
    double value; /* of a rate, the amount in one run */
    bool shared;  /* other CPUs' work counts too */
};

/* Of the latest measurement, for a metric with a prospect. */
struct result bench_result(const struct bench *bench, const char *metric);
