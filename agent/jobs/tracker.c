#include "agent/jobs/tracker.h"

#include "collectors/cgroup/job_processes.h"
#include "common/log.h"

#include <stdio.h>
#include <stdlib.h>

struct look {
    struct job_tracker *tracker;
    const struct machine *machine;
    const struct config *config;
    struct job_places places;
    int64_t now_ns, wall_ns;
};

static void remove_job(struct job_tracker *tracker, struct job **link)
{
    struct job *job = *link;

    *link = job->next;
    arena_free(&job->totals.arena);
    free(job);
    tracker->generation++;
}

/* A requeued job has its old name and a new folder. One that is being set up or torn down may show
 * in another hierarchy of cgroup v1 for a moment. */
static struct job *find_running(const struct job_tracker *tracker, const struct job_cgroup *found)
{
    for (struct job *job = tracker->jobs; job; job = job->next)
        if (!job->has_ended && !strcmp(job->name, found->name) &&
            (job->hierarchy != found->hierarchy || job->identity.instance == found->inode))
            return job;
    return NULL;
}

static struct job *add_job(const struct look *look, const struct job_cgroup *found)
{
    struct job *job = calloc(1, sizeof *job), **link = &look->tracker->jobs;

    if (!job)
        return NULL;
    job->identity =
        (struct job_identity){ job->id, found->inode, JOB_NO_UID, job->user, look->wall_ns };
    job->hierarchy = found->hierarchy;
    memcpy(job->name, found->name, sizeof job->name);
    while (*link)
        link = &(*link)->next;
    return *link = job;
}

/* The slurmstepd that knows a SLUID's id may not have started at first sight: try a second time. */
static void name_job(const struct look *look, struct job *job, const struct job_cgroup *found)
{
    bool is_second_try = *job->id;

    memcpy(job->id, found->name, sizeof job->id);
    job->is_named = !found->is_sluid ||
                    job_find_id(&look->tracker->scan, &look->places, found, job->id) ||
                    is_second_try;
    look->tracker->generation++;
}

static void learn_owner(const struct look *look, struct job *job, const struct job_cgroup *found)
{
    uid_t uid = found->uid, known = job->identity.uid;

    if (uid == JOB_NO_UID && (known == JOB_NO_UID || known == 0))
        uid = job_find_owner(&look->tracker->scan, &look->places, found);
    if (uid == JOB_NO_UID || uid == known)
        return;
    job->identity.uid = uid;
    job->has_user_name = false;
    snprintf(job->user, sizeof job->user, "%u", uid);
    look->tracker->generation++;
}

static void learn_user_name(const struct look *look, struct job *job)
{
    struct job_tracker *tracker = look->tracker;

    if (job->has_user_name || job->identity.uid == JOB_NO_UID ||
        (!tracker->names && !(tracker->names = user_names_new())))
        return;

    const char *name = user_names_get(tracker->names, job->identity.uid, look->now_ns);
    if (!name)
        return;
    snprintf(job->user, sizeof job->user, "%s", name);
    job->has_user_name = true;
    tracker->generation++;
}

/* A cpuset that vanishes is that of a job that is ending: it does not spread over the node. */
static void learn_cpus(const struct look *look, struct job *job, const struct job_cgroup *found)
{
    struct cpuset cpus = look->machine->topology.cpus;

    job->is_confined |= found->is_confined;
    if (job->is_confined)
        cpuset_intersect(&cpus, found->is_confined ? &found->cpus : &job->cpus);
    look->tracker->generation += !cpuset_equal(&cpus, &job->cpus);
    job->cpus = cpus;
}

static int meet_jobs(const struct look *look, struct error *err)
{
    struct job_tracker *tracker = look->tracker;

    for (struct job *job = tracker->jobs; job; job = job->next)
        job->is_present = false;
    tracker->scan.jobs.count = 0;

    int rc = look->config->jobs.enabled ? job_scan_run(&tracker->scan, &look->places, err) : 0;
    if (rc)
        return rc;
    VECTOR_FOR_EACH(found, &tracker->scan.jobs) {
        struct job *job = find_running(tracker, found);

        if (!job && !(job = add_job(look, found)))
            return error_no_memory(err);
        job->is_present = true;
        if (!job->is_named)
            name_job(look, job, found);
        learn_owner(look, job, found);
        learn_cpus(look, job, found);
    }
    return 0;
}

static void end_absent_jobs(const struct look *look)
{
    const struct job_observer *observer = &look->tracker->observer;

    for (struct job *job = look->tracker->jobs; job; job = job->next) {
        if (job->has_ended)
            continue;
        learn_user_name(look, job);
        if (job->is_present)
            continue;
        job->has_ended = true;
        job->ended_ns = look->now_ns;
        if (job->is_named && observer->ended)
            observer->ended(observer->context, &job->identity, look->wall_ns);
    }
}

/* A CPU counts for a job only if it had no other owner at either end of the rotation. */
static void deal_out_cpus(struct job_tracker *tracker)
{
    struct cpuset claimed = { 0 }, contested = { 0 };

    for (const struct job *job = tracker->jobs; job; job = job->next) {
        struct cpuset again = job->cpus;

        if (job->has_ended)
            continue;
        cpuset_intersect(&again, &claimed);
        cpuset_unite(&contested, &again);
        cpuset_unite(&claimed, &job->cpus);
    }
    for (struct job *job = tracker->jobs; job; job = job->next) {
        job->own = job->alone;
        job->alone = job->has_ended || tracker->is_blind ? (struct cpuset){ 0 } : job->cpus;
        cpuset_subtract(&job->alone, &contested);
        cpuset_intersect(&job->own, &job->alone);
    }
}

/* Two series cannot have the same labels. */
static bool is_superseded(const struct job *old)
{
    for (const struct job *job = old->next; job; job = job->next)
        if (job->is_named && !strcmp(job->id, old->id))
            return true;
    return false;
}

static void forget_ended_jobs(const struct look *look)
{
    size_t ended = 0;

    for (const struct job *job = look->tracker->jobs; job; job = job->next)
        ended += job->has_ended;
    for (struct job **link = &look->tracker->jobs; *link;) {
        const struct job *job = *link;
        bool expired = look->now_ns - job->ended_ns >= look->config->jobs.expire_after_ns;

        if (job->has_ended && (ended-- > MAX_JOBS || expired || !look->config->jobs.enabled))
            remove_job(look->tracker, link);
        else
            link = &(*link)->next;
    }
}

void job_tracker_look(struct job_tracker *tracker, const struct machine *machine,
                      const struct config *config)
{
    const struct system_ops *os = tracker->scan.os = machine->os;
    const struct job_settings *settings = &config->jobs;
    const struct look look = {
        tracker,
        machine,
        config,
        { settings->cgroup_root, settings->proc_root, settings->pbs_prefix },
        os->monotonic_ns(os),
        os->wall_ns(os),
    };
    uint64_t generation = tracker->generation;
    struct error err;
    bool failed = meet_jobs(&look, &err) != 0;

    if (failed && !tracker->is_blind)
        log_warning("jobs get no numbers: %s", error_text(&err));
    if (!failed && tracker->is_blind)
        log_info("jobs get their numbers again");
    tracker->is_blind = failed;
    if (!failed)
        end_absent_jobs(&look);
    deal_out_cpus(tracker);
    forget_ended_jobs(&look);
    for (struct job *job = tracker->jobs; job && generation != tracker->generation; job = job->next)
        job->is_superseded = is_superseded(job);
}

void job_tracker_close(struct job_tracker *tracker)
{
    while (tracker->jobs)
        remove_job(tracker, &tracker->jobs);
    job_scan_free(&tracker->scan);
    user_names_free(tracker->names);
}
