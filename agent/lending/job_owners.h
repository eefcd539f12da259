/* Which users' jobs have which CPUs. The tracker knows that only as of the last rotation's end, and
 * a profiler often starts with its job, on CPUs that another user's job has just left. */
#pragma once

#include "agent/jobs/tracker.h"

/* Zero it, and set the first two members and the scan's host. They are borrowed. */
struct job_owners {
    const struct job_tracker *tracker; /* spares the search for owners that it knows */
    const struct job_settings *settings;
    struct job_scan scan;

    /* Private. */
    int64_t fresh_until_ns;
    struct error failure;
};

/* Has the next question read the cgroups, however lately they were read. */
void job_owners_forget(struct job_owners *owners);
/* Takes out the CPUs of the jobs that are not known to be this user's; for root, none. If the jobs
 * cannot be listed, it fails and takes out all. Users may call it at any rate. */
int job_owners_withhold(struct job_owners *owners, uid_t uid, struct cpuset *cpus,
                        struct error *err);
void job_owners_close(struct job_owners *owners);
