/* The jobs as a collector: their cgroups, and what their processes tell. */
#include "collectors/collector.h"
#include "collectors/cgroup/cgroup_watch.h"
#include "collectors/cgroup/job_devices.h"
#include "collectors/cgroup/job_processes.h"
#include "collectors/cgroup/pods.h"

#include <stdlib.h>
#include <string.h>

struct job_finder {
    struct system_ops watching_os; /* watches each folder that the scan lists */
    struct cgroup_watch watch;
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
    job_read_gpus(&finder->scan, places, job);
    if (job->is_pod) {
        pod_follow(job, known, os_now_ns(finder->scan.os));
        return; /* the uids in a container are not the node's users */
    }
    if (job->uid == JOB_NO_UID && (known_uid == JOB_NO_UID || known_uid == 0))
        job->uid = job_find_owner(&finder->scan, places, job);
    if (job->uid == JOB_NO_UID)
        job->uid = known_uid;
}

static int watch_and_visit(const struct system_ops *os, const char *path, folder_visitor *visit,
                           void *context)
{
    struct cgroup_watch *watch = &((struct job_finder *)os)->watch;

    cgroup_watch_add(watch, WATCHED_TREE, WATCH_FOLDERS, path);
    return watch->os->visit_subfolders(watch->os, path, visit, context);
}

static int read_through(const struct system_ops *os, const char *path, size_t limit,
                        struct buffer *out)
{
    os = ((const struct job_finder *)os)->watch.os;
    return os->read_file(os, path, limit, out);
}

static void ignore_change(void *context, uint64_t owner, uint32_t mask, const char *name)
{
    (void)context, (void)owner, (void)mask, (void)name;
}

static int find_jobs(struct collection *self)
{
    if (!self->held && !(self->held = calloc(1, sizeof(struct job_finder))))
        return error_no_memory(&self->err);

    struct job_finder *finder = self->held;
    finder->watching_os =
        (struct system_ops){ .read_file = read_through, .visit_subfolders = watch_and_visit };
    finder->scan.os = &finder->watching_os;
    cgroup_watch_begin(&finder->watch, self->os);
    cgroup_watch_read(&finder->watch, ignore_change, NULL);

    int rc = job_scan_run(&finder->scan, &self->options->jobs, &self->err);
    if (rc)
        return rc;
    finder->scan.os = self->os;
    VECTOR_FOR_EACH(job, &finder->scan.jobs) {
        cgroup_watch_add(&finder->watch, WATCHED_TREE, WATCH_FOLDERS | WATCH_WRITES, job->path);
        identify(finder, &self->options->jobs, job);
    }
    cgroup_watch_sweep(&finder->watch, WATCHED_TREE);
    pods_find_names(self->os, self->options->jobs.container_logs, &finder->scan.jobs);
    pods_give_way(&finder->scan.jobs);

    const struct found_jobs spare = finder->known;
    finder->known = finder->scan.jobs;
    finder->scan.jobs = spare;
    finder->known.watch_fd = finder->watch.fd;
    finder->known.is_watched = !finder->watch.has_failed;
    self->result = &finder->known;
    return 0;
}

static void free_finder(struct collection *self)
{
    struct job_finder *finder = self->held;

    if (!finder)
        return;
    cgroup_watch_close(&finder->watch);
    job_scan_free(&finder->scan);
    free(finder);
}

const struct collector jobs_collector = { "jobs", .read = find_jobs, .kind = COLLECTS_JOBS,
                                          .close = free_finder };
