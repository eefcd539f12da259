/* Says which GPUs were whose in a rotation, and gives each job the figures of its own.
 *
 * A job holds a GPU from the first sight of one of its processes there until it ends. So a GPU that
 * it leaves idle stays its own, and so does one on which its processes live between two readings.
 */
#pragma once

#include "agent/jobs/tracker.h"
#include "collectors/gpu/users.h"

/* One GPU in a rotation that has ended. */
struct gpu_usage {
    const struct gpu_users *users; /* NULL, with the values, if it was not read */
    const double *values;          /* by counter, as from gpu_values_between() */
    double seconds;                /* between those two samples */
    bool is_half;                  /* these two are as in struct gpu_identity */
    int other_half;
};

/* Call it after job_tracker_update(), with the GPUs by their index. */
void gpu_shares_assign(struct job_tracker *tracker, const struct gpu_usage *usage, size_t count);
/* Lists the GPUs that the job holds, in ascending order, and returns their number. */
size_t gpu_shares_measure(const struct job *job, const struct gpu_usage *usage,
                          struct job_gpu gpus[GPU_LIMIT]);
