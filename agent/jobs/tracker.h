/* Follows the node's jobs from one rotation's end to the next, and says which CPUs were whose. It
 * outlives meters. */
#pragma once

#include "agent/jobs/observer.h"
#include "agent/jobs/user_names.h"
#include "agent/series/builder.h"
#include "collectors/job_cgroups.h"

struct job {
    struct job *next; /* the younger one */
    struct job_identity identity;
    bool is_named; /* until then it only holds its CPUs, and nobody is told of it */
    bool has_ended;
    bool is_superseded; /* by a younger job with its id, which takes over the series */
    struct cpuset cpus;
    struct cpuset own;    /* those that were its alone at the last two looks */
    struct totals totals; /* of its series */

    /* Private. */
    char name[JOB_ID_SIZE], id[JOB_ID_SIZE], user[USER_NAME_SIZE];
    int hierarchy;
    bool is_present, is_confined, has_user_name;
    struct cpuset alone; /* at the last look */
    int64_t ended_ns;
};

struct job_tracker {
    struct job *jobs;    /* running, or ended and not yet expired */
    uint64_t generation; /* grows when a job comes or goes, or changes its user or CPUs */
    struct job_observer observer;

    /* Private. */
    struct job_scan scan;
    struct user_names *names;
    bool is_blind;
};

/* Call it where one rotation ends and the next begins. A zeroed tracker is ready. */
void job_tracker_look(struct job_tracker *tracker, const struct machine *machine,
                      const struct config *config);
void job_tracker_close(struct job_tracker *tracker);
