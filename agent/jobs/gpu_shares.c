#include "agent/jobs/gpu_shares.h"

_Static_assert(GPU_LIMIT <= 8 * sizeof(gpu_set), "a set has a bit for each GPU");

static gpu_set only(size_t gpu)
{
    return (gpu_set)1 << gpu;
}

/* Returns whether the GPU has more than one party. A process outside of all jobs is one only while
 * no job works beside it: a daemon that is always there must not take the GPU from every job. */
static bool meet_users(struct job_tracker *tracker, size_t gpu, const struct gpu_users *users)
{
    size_t holders = 0, present = 0;

    for (struct job *job = tracker->jobs; job; job = job->next) {
        if (job->has_ended)
            continue;
        if (gpu_users_have(users, job->cgroup.name)) {
            job->gpus.held |= only(gpu);
            present++;
        }
        holders += (job->gpus.held & only(gpu)) != 0;
    }
    return holders + (users->count - present) + (users->has_outsider && !users->count) > 1;
}

/* As with CPUs, a GPU counts for a job only if it was the job's alone at both ends. */
void gpu_shares_assign(struct job_tracker *tracker, const struct gpu_usage *usage, size_t count)
{
    gpu_set known = 0, contested = 0;

    for (size_t gpu = 0; gpu < count && !tracker->is_blind; gpu++) {
        const struct gpu_users *users = usage[gpu].users;

        if (!users || !users->is_known)
            continue;
        known |= only(gpu);
        contested |= meet_users(tracker, gpu, users) ? only(gpu) : 0;
    }
    for (struct job *job = tracker->jobs; job; job = job->next) {
        struct job_gpus *gpus = &job->gpus;
        gpu_set held = job->has_ended ? 0 : gpus->held;

        gpus->own = gpus->alone & held & known & ~contested;
        gpus->shared = (gpus->contested | contested) & held;
        gpus->alone = held & known & ~contested;
        gpus->contested = held & contested;
    }
}

static double first_known(double best, double other)
{
    return isnan(best) ? other : best;
}

/* What covers the whole rotation is better than a look at its last moment. */
static void take_figures(const struct gpu_usage *usage, double figures[JOB_GPU_FIGURE_COUNT])
{
    const double *values = usage->values;

    figures[JOB_GPU_BUSY] = first_known(values[GPU_ACTIVE], values[GPU_UTILIZATION]);
    figures[JOB_GPU_SM] = values[GPU_SM_ACTIVE];
    figures[JOB_GPU_TENSOR] = values[GPU_TENSOR_ACTIVE];
    figures[JOB_GPU_BANDWIDTH] = values[GPU_MEMORY_ACTIVE];
    figures[JOB_GPU_MEMORY] = values[GPU_MEMORY_USED];
    figures[JOB_GPU_POWER] = first_known(values[GPU_ENERGY] / usage->seconds, values[GPU_POWER]);
}

/* The power of a module with two dies is a job's only if both are. A neighbour that has a power
 * too is not the other die. */
static bool owns_power(const struct job *job, const struct gpu_usage *usage, size_t gpu)
{
    size_t other = gpu + (size_t)usage[gpu].other_half;

    return !usage[gpu].is_half ||
           (other != gpu && other < GPU_LIMIT && job->gpus.own & only(other) &&
            usage[other].is_half && isnan(usage[other].values[GPU_POWER]));
}

size_t gpu_shares_measure(const struct job *job, const struct gpu_usage *usage,
                          struct job_gpu gpus[GPU_LIMIT])
{
    size_t count = 0;

    for (size_t gpu = 0; gpu < GPU_LIMIT; gpu++) {
        if (!(job->gpus.held & only(gpu)))
            continue;

        struct job_gpu *share = &gpus[count++];
        *share = (struct job_gpu){ (int)gpu, (job->gpus.shared & only(gpu)) != 0 };
        for (int i = 0; i < JOB_GPU_FIGURE_COUNT; i++)
            share->figures[i] = NAN;
        if (!(job->gpus.own & only(gpu)))
            continue;
        take_figures(&usage[gpu], share->figures);
        if (!owns_power(job, usage, gpu))
            share->figures[JOB_GPU_POWER] = NAN;
    }
    return count;
}
