/* Says which GPUs were whose in a rotation, and gives each job the figures of its own.
 *
 * A job holds the GPUs that it was allocated, and each on which one of its processes has been seen,
 * until it ends. So a GPU that it leaves idle stays its own, and so does one on which its processes
 * live between two readings. */
#pragma once

#include "agent/jobs/observer.h"
#include "collectors/gpu/collector.h"

struct job;

/* A job's part in the node's GPUs. */
struct job_gpus {
    gpu_set opened;
    gpu_set own, shared;      /* in the last rotation; of the others, nothing is known */
    gpu_set alone, contested; /* at the last reading */
    bool has_left;            /* it has stopped, and the readings since then are free of it */
};

/* What is kept of a GPU from one reading to the next. */
struct gpu_share {
    struct gpu_identity identity;
    double figures[JOB_GPU_FIGURE_COUNT]; /* of the job whose own it is */
    bool was_free;                        /* nobody held or used it */
    double free_watts;
};

/* Zeroed means that the node has no GPU. */
struct gpu_shares {
    struct gpu_share items[GPU_LIMIT];
    size_t count;
};

/* One GPU at the end of a rotation. */
struct gpu_usage {
    const struct gpu_identity *identity;
    const struct gpu_reading *reading; /* NULL if it was not read, or the jobs were not */
};

/* Call it where rotations meet, after the scan for jobs, with the GPUs by their index. */
void gpu_shares_assign(struct gpu_shares *shares, struct job *jobs, const struct gpu_usage *usage,
                       size_t count);
/* Fills in what the rotation says of GPUs, with `room` for its list. Between the ends of rotations,
 * the last figures stand for the time since. */
void gpu_shares_measure(const struct gpu_shares *shares, const struct job *job,
                        struct job_rotation *rotation, struct job_gpu room[GPU_LIMIT]);
