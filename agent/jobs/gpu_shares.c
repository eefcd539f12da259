#include "agent/jobs/gpu_shares.h"

#include "agent/jobs/job.h"

#include <sys/param.h>

_Static_assert(GPU_LIMIT <= 8 * sizeof(gpu_set), "a set has a bit for each GPU");

/* A driver's gauges of utilisation and power are means over a period of up to a second. */
#define GAUGE_PERIOD_NS NS_PER_S

static gpu_set only(size_t gpu)
{
    return (gpu_set)1 << gpu;
}

/* An empty cgroup holds no GPU. The processes of a suspended job are still seen on theirs. */
static bool is_running(const struct job *job)
{
    return !job->has_ended && !job->is_dormant;
}

/* -1 if that numbering has none for it. Slurm numbers each MIG instance, and those are unknown. */
static int number_of(const struct gpu_shares *shares, size_t gpu, enum gpu_numbering numbering)
{
    const struct gpu_identity *id = &shares->items[gpu].identity;

    if (numbering == BY_INDEX)
        return id->is_partitioned ? -1 : (int)gpu;
    if (numbering == BY_NVIDIA_MINOR)
        return id->vendor == GPU_NVIDIA ? id->minor : -1;
    return id->vendor == GPU_AMD ? id->minor - FIRST_RENDER_MINOR : -1;
}

/* False, with no GPU, unless the numbers fit the node and what the job has opened. Slurm numbers
 * its GPUs otherwise if gres.conf leaves some out, or lists them in another order. */
static bool find_allocated(const struct gpu_shares *shares, const struct job *job, gpu_set *out)
{
    const struct job_description *description = &job->identity.description;
    gpu_set unmatched = description->gpus, allocated = 0;
    bool fits = description->knows_gpus;

    for (size_t gpu = 0; gpu < shares->count; gpu++) {
        int number = number_of(shares, gpu, description->gpu_numbering);

        if (number >= 0 && number < GPU_LIMIT && unmatched & only((size_t)number)) {
            unmatched &= ~only((size_t)number);
            allocated |= only(gpu);
        }
        fits &= number >= 0 || description->gpu_numbering != BY_INDEX || !description->gpus;
    }
    fits &= !unmatched && !(job->gpus.opened & ~allocated);
    /* The pods that watch over a node's GPUs may open every one, and were allocated none. */
    if (job->cgroup.is_pod && !job->gpus.opened && allocated)
        fits &= (size_t)__builtin_popcountll(allocated) < shares->count;
    *out = fits ? allocated : 0;
    return fits;
}

static gpu_set held_by(const struct gpu_shares *shares, const struct job *job)
{
    gpu_set allocated;

    find_allocated(shares, job, &allocated);
    return allocated | job->gpus.opened;
}

/* Who has a part in one GPU at a reading. */
struct parties {
    size_t users;   /* the jobs that have opened it, or a process outside of all jobs */
    size_t holders; /* the jobs that were allocated it, and have not opened it */
    bool was_left;  /* since the last reading, by a job that may have used it */
    int64_t left_ns;
};

static void note_openers(struct job *jobs, size_t gpu, const struct gpu_users *users)
{
    for (struct job *job = jobs; job; job = job->next)
        if (is_running(job) && gpu_users_have(users, job->cgroup.name))
            job->gpus.opened |= only(gpu);
}

/* A process outside of all jobs is a user only while no job works beside it: a daemon that is
 * always there must not take the GPU from every job. */
static struct parties count_parties(const struct gpu_shares *shares, const struct job *jobs,
                                    size_t gpu, const struct gpu_users *users)
{
    struct parties parties = { .users = users->count ? users->count : users->has_outsider };

    for (const struct job *job = jobs; job; job = job->next) {
        if (job->gpus.has_left && !is_running(job))
            continue;

        gpu_set allocated;
        bool may_use = !find_allocated(shares, job, &allocated) || allocated & only(gpu);
        if (!is_running(job) && may_use) {
            parties.was_left = true;
            parties.left_ns = MAX(parties.left_ns, job->stopped_ns);
        } else if (job->gpus.opened & only(gpu)) {
            parties.users += !gpu_users_have(users, job->cgroup.name);
        } else if (is_running(job)) {
            parties.holders += (allocated & only(gpu)) != 0;
        }
    }
    return parties;
}

/* A job that only may open a GPU takes nothing from the one that has. */
static bool is_alone(const struct job *job, size_t gpu, const struct parties *parties)
{
    return job->gpus.opened & only(gpu) ? parties->users == 1
                                        : !parties->users && parties->holders == 1;
}

static int64_t alone_since(const struct job *job, const struct parties *parties)
{
    return MAX(job->started_ns, parties->left_ns);
}

static double first_known(double best, double other)
{
    return isnan(best) ? other : best;
}

static void take_gauges(struct gpu_share *share, const double *values)
{
    for (int i = 0; i < JOB_GPU_FIGURE_COUNT; i++)
        share->figures[i] = NAN;
    share->figures[JOB_GPU_BUSY] = values[GPU_UTILIZATION];
    share->figures[JOB_GPU_MEMORY] = values[GPU_MEMORY_USED];
    share->figures[JOB_GPU_POWER] = values[GPU_POWER];
}

static double ratio_in(double part, double mean)
{
    return mean > part ? 1 : mean / part;
}

/* What covers the time between two readings is better than a look at its last moment. The job had
 * that part of the time, and before it the GPU was free. */
static void take_means(struct gpu_share *share, const struct gpu_reading *reading, double part)
{
    const double *values = reading->values;
    double *figures = share->figures, watts = values[GPU_ENERGY] / reading->seconds;

    if (part < 1)
        watts = (watts - (1 - part) * share->free_watts) / part;
    take_gauges(share, values);
    figures[JOB_GPU_BUSY] = first_known(ratio_in(part, values[GPU_ACTIVE]), figures[JOB_GPU_BUSY]);
    figures[JOB_GPU_SM] = ratio_in(part, values[GPU_SM_ACTIVE]);
    figures[JOB_GPU_TENSOR] = ratio_in(part, values[GPU_TENSOR_ACTIVE]);
    figures[JOB_GPU_BANDWIDTH] = ratio_in(part, values[GPU_MEMORY_ACTIVE]);
    figures[JOB_GPU_POWER] = watts >= 0 ? watts : figures[JOB_GPU_POWER];
}

/* For a job that has the GPU alone at this reading. False if nothing in it is surely the job's. */
static bool take_figures(struct gpu_share *share, const struct gpu_reading *reading,
                         const struct job *job, size_t gpu, const struct parties *parties)
{
    int64_t alone_ns = reading->taken_ns - alone_since(job, parties);
    double part = ns_to_seconds(alone_ns) / reading->seconds;

    if (job->gpus.alone & only(gpu))
        take_means(share, reading, 1);
    else if (share->was_free && !parties->was_left && (part >= 1 || alone_ns >= GAUGE_PERIOD_NS))
        take_means(share, reading, fmin(part, 1));
    else if (alone_ns >= GAUGE_PERIOD_NS && !(job->gpus.contested & only(gpu)))
        take_gauges(share, reading->values);
    else
        return false;
    return true;
}

static void set_bit(gpu_set *set, size_t gpu, bool is_on)
{
    *set = is_on ? *set | only(gpu) : *set & ~only(gpu);
}

/* `reading` is NULL if the GPU's users are unknown. */
static void assign_one(struct gpu_shares *shares, struct job *jobs, size_t gpu,
                       const struct gpu_reading *reading)
{
    struct gpu_share *share = &shares->items[gpu];
    const struct parties parties =
        reading ? count_parties(shares, jobs, gpu, &reading->users) : (struct parties){ 0 };

    for (struct job *job = jobs; job; job = job->next) {
        struct job_gpus *gpus = &job->gpus;
        bool holds = is_running(job) && held_by(shares, job) & only(gpu);
        bool alone = holds && reading && is_alone(job, gpu, &parties);
        bool contested = holds && reading && !alone;

        set_bit(&gpus->own, gpu, alone && take_figures(share, reading, job, gpu, &parties));
        set_bit(&gpus->shared, gpu, contested || (holds && gpus->contested & only(gpu)));
        set_bit(&gpus->alone, gpu,
                alone &&
                    (gpus->alone & only(gpu) || reading->taken_ns >= alone_since(job, &parties)));
        set_bit(&gpus->contested, gpu, contested);
    }
    share->was_free = reading && !parties.users && !parties.holders && !parties.was_left;
    share->free_watts = reading ? reading->values[GPU_POWER] : (double)NAN;
}

static const struct gpu_reading *with_users(const struct gpu_usage *usage)
{
    return usage->reading && usage->reading->users.is_known ? usage->reading : NULL;
}

void gpu_shares_assign(struct gpu_shares *shares, struct job *jobs, const struct gpu_usage *usage,
                       size_t count)
{
    int64_t earliest_ns = INT64_MAX;

    for (size_t gpu = 0; gpu < count; gpu++) {
        shares->items[gpu].identity = *usage[gpu].identity;
        if (!with_users(&usage[gpu]))
            continue;
        note_openers(jobs, gpu, &usage[gpu].reading->users);
        earliest_ns = MIN(earliest_ns, usage[gpu].reading->taken_ns);
    }

    size_t known_before = shares->count;
    shares->count = count;
    for (size_t gpu = 0; gpu < MAX(count, known_before); gpu++)
        assign_one(shares, jobs, gpu, gpu < count ? with_users(&usage[gpu]) : NULL);
    for (struct job *job = jobs; job; job = job->next)
        job->gpus.has_left = !is_running(job) && job->stopped_ns <= earliest_ns;
}

/* The power of a module with two dies is a job's only if both are. A neighbour that has a power
 * too is not the other die. */
static bool owns_power(const struct gpu_shares *shares, const struct job *job, size_t gpu)
{
    const struct gpu_identity *id = &shares->items[gpu].identity;
    size_t other = gpu + (size_t)id->other_half;

    return !id->is_half || (other != gpu && other < GPU_LIMIT && job->gpus.own & only(other) &&
                            shares->items[other].identity.is_half &&
                            isnan(shares->items[other].figures[JOB_GPU_POWER]));
}

void gpu_shares_measure(const struct gpu_shares *shares, const struct job *job,
                        struct job_rotation *rotation, struct job_gpu room[GPU_LIMIT])
{
    gpu_set allocated;
    bool fits = find_allocated(shares, job, &allocated);
    gpu_set held = allocated | job->gpus.opened;

    rotation->node_has_gpus = shares->count > 0;
    rotation->doubts_allocation = job->identity.description.knows_gpus && !fits;
    rotation->gpus = room;
    rotation->gpu_count = 0;
    for (size_t gpu = 0; gpu < GPU_LIMIT; gpu++) {
        if (!(held & only(gpu)))
            continue;

        struct job_gpu *part = &room[rotation->gpu_count++];
        *part = (struct job_gpu){ (int)gpu, (job->gpus.shared & only(gpu)) != 0 };
        for (int i = 0; i < JOB_GPU_FIGURE_COUNT; i++)
            part->figures[i] =
                job->gpus.own & only(gpu) ? shares->items[gpu].figures[i] : (double)NAN;
        if (!owns_power(shares, job, gpu))
            part->figures[JOB_GPU_POWER] = NAN;
    }
}
