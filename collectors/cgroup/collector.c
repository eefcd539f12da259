#include "collectors/cgroup/collector.h"

#include "collectors/cgroup/job_processes.h"
#include "collectors/collector.h"

#include <stdlib.h>
#include <string.h>

struct job_finder {
    struct job_scan scan;
    struct arena arena;
    struct found_jobs jobs, before; /* those of the last scan spare the questions to processes */
};

bool job_cgroups_match(const struct job_cgroup *a, const struct job_cgroup *b)
{
    return (a->hierarchy != b->hierarchy || a->inode == b->inode) && !strcmp(a->name, b->name);
}

static const struct found_job *find_known(const struct job_finder *finder,
                                          const struct job_cgroup *cgroup)
{
    VECTOR_FOR_EACH(known, &finder->before)
        if (job_cgroups_match(&known->cgroup, cgroup))
            return known;
    return NULL;
}

/* The slurmstepd that knows a SLUID's id may not have started at first sight, so it is asked
 * for again. Root may only seem to be the owner, since a task begins as root. */
static void identify(struct job_finder *finder, const struct job_places *places,
                     struct found_job *job)
{
    struct job_cgroup *cgroup = &job->cgroup;
    const struct found_job *known = find_known(finder, cgroup);
    uid_t known_uid = known ? known->cgroup.uid : JOB_NO_UID;

    memcpy(job->id, known ? known->id : cgroup->name, sizeof job->id);
    job->is_named = !cgroup->is_sluid || (known && known->is_named) ||
                    job_find_id(&finder->scan, places, cgroup, job->id);
    if (cgroup->uid == JOB_NO_UID && (known_uid == JOB_NO_UID || known_uid == 0))
        cgroup->uid = job_find_owner(&finder->scan, places, cgroup);
    if (cgroup->uid == JOB_NO_UID)
        cgroup->uid = known_uid;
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

    const struct found_jobs spare = finder->before;
    finder->before = finder->jobs;
    finder->jobs = (struct found_jobs){ spare.items, 0, spare.capacity };
    VECTOR_FOR_EACH(cgroup, &finder->scan.jobs) {
        if (!VECTOR_ADD(&finder->arena, &finder->jobs, (struct found_job){ *cgroup }))
            return error_no_memory(&self->err);
        identify(finder, &self->options->jobs, &finder->jobs.items[finder->jobs.count - 1]);
    }
    self->result = &finder->jobs;
    return 0;
}

static void free_finder(struct collection *self)
{
    struct job_finder *finder = self->held;

    if (!finder)
        return;
    job_scan_free(&finder->scan);
    arena_free(&finder->arena);
    free(finder);
}

const struct collector jobs_collector = { "jobs", .read = find_jobs, .kind = COLLECTS_JOBS,
                                          .close = free_finder };
