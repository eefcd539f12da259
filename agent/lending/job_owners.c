#include "agent/lending/job_owners.h"

#include "collectors/cgroup/job_processes.h"

/* A scan serves this many times as long as it took, which bounds what borrowers can cost. */
enum { REST_FACTOR = 20 };

/* Root may only seem to be the owner, since a task begins as root. */
static uid_t find_owner(struct job_owners *owners, const struct job_places *places,
                        const struct job_cgroup *found)
{
    for (const struct job *job = owners->tracker->jobs; job; job = job->next)
        if (!job->has_ended && job->identity.instance == found->inode &&
            !strcmp(job->cgroup.name, found->name) && job->identity.uid &&
            job->identity.uid != JOB_NO_UID)
            return job->identity.uid;
    return job_find_owner(&owners->scan, places, found);
}

static void scan_if_stale(struct job_owners *owners)
{
    const struct job_settings *settings = owners->settings;
    const struct job_places places = { settings->cgroup_root, settings->proc_root,
                                       settings->pbs_prefix };
    const struct system_ops *os = owners->scan.os;
    int64_t start_ns = os->monotonic_ns(os);

    if (start_ns < owners->fresh_until_ns)
        return;
    if (!job_scan_run(&owners->scan, &places, &owners->failure))
        owners->failure.code = 0;
    VECTOR_FOR_EACH(job, &owners->scan.jobs)
        if (job->uid == JOB_NO_UID)
            job->uid = find_owner(owners, &places, job);
    owners->fresh_until_ns = start_ns + REST_FACTOR * (os->monotonic_ns(os) - start_ns);
}

void job_owners_forget(struct job_owners *owners)
{
    owners->fresh_until_ns = 0;
}

int job_owners_withhold(struct job_owners *owners, uid_t uid, struct cpuset *cpus,
                        struct error *err)
{
    if (uid == 0 || !owners->settings->enabled)
        return 0;
    scan_if_stale(owners);
    if (owners->failure.code) {
        *cpus = (struct cpuset){ 0 };
        *err = owners->failure;
        return error_prefix(err, "cannot tell whose jobs run here");
    }
    VECTOR_FOR_EACH(job, &owners->scan.jobs) {
        if (job->uid == uid)
            continue;
        if (job->is_confined)
            cpuset_subtract(cpus, &job->cpus);
        else
            *cpus = (struct cpuset){ 0 };
    }
    return 0;
}

void job_owners_close(struct job_owners *owners)
{
    job_scan_free(&owners->scan);
}
