/* Follows the node's jobs from one rotation's end to the next, and says which CPUs were whose. It
 * outlives plans. */
#pragma once

#include "agent/jobs/notes.h"
#include "agent/jobs/observer.h"
#include "agent/jobs/user_names.h"
#include "agent/series/part.h"
#include "collectors/cgroup/job_cgroups.h"
#include "common/trouble.h"

struct job_gpus {
    gpu_set held;
    gpu_set own, shared;      /* in the last rotation; of the others, nothing is known */
    gpu_set alone, contested; /* at the last scan */
};

struct job {
    struct job *next; /* the younger one */
    struct job_identity identity;
    bool is_named; /* until then it only holds its CPUs, and nobody is told of it */
    bool has_ended;
    bool is_superseded; /* by a younger job with its id, which takes over the series */
    struct cpuset cpus;
    struct cpuset own; /* those that were its alone at the last two scans */
    struct job_gpus gpus;
    struct running_totals totals; /* of its series */
    struct job_cgroup cgroup;     /* as it was first seen */

    /* Private. */
    char id[JOB_ID_SIZE], user[USER_NAME_SIZE];
    bool is_present, is_confined, has_user_name;
    struct cpuset alone; /* at the last scan */
    struct trouble unreadable;
    int64_t ended_ns;
    bool has_note, has_told_uid; /* of a prolog */
    int64_t noted_ns;
};

struct job_tracker {
    struct job *jobs; /* running, or ended and not yet expired */
    struct job_observer observer;
    struct job_notes notes;
    bool is_blind; /* the last scan failed, or was late */

    /* Private. */
    bool have_ids_changed;
    struct user_names *names;
};

/* Call it where one rotation ends and the next begins, with what the scan found there, or with NULL
 * if it gave no answer. A zeroed tracker is ready. */
void job_tracker_update(struct job_tracker *tracker, const struct found_jobs *found,
                        const struct machine *machine, const struct job_settings *settings);
/* A prolog's note, for a job that runs or is to come. */
int job_tracker_describe(struct job_tracker *tracker, const struct job_note *note, int64_t now_ns,
                         struct error *err);
void job_tracker_close(struct job_tracker *tracker);
