/* Follows the node's jobs from one rotation's end to the next, and says which CPUs were whose. It
 * outlives meters. */
#pragma once

#include "agent/jobs/observer.h"
#include "agent/jobs/user_names.h"
#include "agent/series/builder.h"
#include "collectors/cgroup/job_cgroups.h"

typedef uint64_t gpu_set; /* a bit for each index */

struct job_gpus {
    gpu_set held;
    gpu_set own, shared;      /* in the last rotation; of the others, nothing is known */
    gpu_set alone, contested; /* at the last look */
};

struct job {
    struct job *next; /* the younger one */
    struct job_identity identity;
    bool is_named; /* until then it only holds its CPUs, and nobody is told of it */
    bool has_ended;
    bool is_superseded; /* by a younger job with its id, which takes over the series */
    struct cpuset cpus;
    struct cpuset own; /* those that were its alone at the last two looks */
    struct job_gpus gpus;
    struct totals totals;   /* of its series */
    char name[JOB_ID_SIZE]; /* of its cgroup: the id, or a SLUID */

    /* Private. */
    char id[JOB_ID_SIZE], user[USER_NAME_SIZE];
    int hierarchy;
    bool is_present, is_confined, has_user_name;
    struct cpuset alone; /* at the last look */
    int64_t ended_ns;
};

struct job_tracker {
    struct job *jobs;    /* running, or ended and not yet expired */
    uint64_t generation; /* grows when a job comes or goes, or changes its user, CPUs or GPUs */
    struct job_observer observer;
    bool is_blind; /* the last look failed */

    /* Private. */
    struct job_scan scan;
    struct user_names *names;
};

/* Call it where one rotation ends and the next begins. A zeroed tracker is ready. */
void job_tracker_look(struct job_tracker *tracker, const struct machine *machine,
                      const struct config *config);
void job_tracker_close(struct job_tracker *tracker);
