/* The jobs as a collector: their cgroups, and what their processes tell. */
#include "collectors/collector.h"
#include "collectors/cgroup/job_processes.h"
#include "collectors/cgroup/pods.h"

#include <stdlib.h>
#include <string.h>

struct job_finder {
    struct job_scan scan;
    struct found_jobs known; /* the last whole scan, which spares the questions to processes */
};

static const struct job_cgroup *find_known(const struct job_finder *finder,
                                           const struct job_cgroup *job)
{
    VECTOR_FOR_EACH(known, &finder->known)
        if (job_cgroups_match(known, job))
            return known;
    return NULL;
}

/* The slurmstepd that knows a SLUID's id may not have started at first sight, so it is asked for
 * again. Root may only seem to be the owner, since a task begins as root. */
static void identify(struct job_finder *finder, const struct job_places *places,
                     struct job_cgroup *job)
{
    const struct job_cgroup *known = find_known(finder, job);
    uid_t known_uid = known ? known->uid : JOB_NO_UID;

    memcpy(job->id, known ? known->id : job->name, sizeof job->id);
    job->is_named = !job->is_sluid || (known && known->is_named) ||
                    job_find_id(&finder->scan, places, job, job->id);
    if (job->is_pod) /* the uids in a container are not the node's users */
        return;
    if (job->uid == JOB_NO_UID && (known_uid == JOB_NO_UID || known_uid == 0))
        job->uid = job_find_owner(&finder->scan, places, job);
    if (job->uid == JOB_NO_UID)
        job->uid = known_uid;
}

static int find_jobs(struct collection *self)
{
    if (!self->held && !(self->held = calloc(1, sizeof(struct job_finder))))
        return error_no_memory(&self->err);

    struct job_finder *finder = self->held;
    finder->scan.os = self->os;

    int rc = job_scan_run(&finder->scan, &self->options->jobs, &self->err);
    if (rc)
        return rc;
    VECTOR_FOR_EACH(job, &finder->scan.jobs)
        identify(finder, &self->options->jobs, job);
    pods_give_way(&finder->scan.jobs);

    const struct found_jobs spare = finder->known;
    finder->known = finder->scan.jobs;
    finder->scan.jobs = spare;
    self->result = &finder->known;
    return 0;
}

static void free_finder(struct collection *self)
{
    struct job_finder *finder = self->held;

    if (!finder)
        return;
    job_scan_free(&finder->scan);
    free(finder);
}

const struct collector jobs_collector = { "jobs", .read = find_jobs, .kind = COLLECTS_JOBS,
                                          .close = free_finder };
