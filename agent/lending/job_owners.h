/* Which users' jobs have which CPUs, by the jobs collector's latest scan. */
#pragma once

#include "agent/collect/runner.h"

/* Zero it, and set the first two members. They are borrowed. */
struct job_owners {
    const struct system_ops *os;
    struct runner *runner;

    /* Private. */
    int64_t next_scan_ns;
};

/* Has the jobs scanned before this user is lent anything: a profiler often starts with its job, on
 * CPUs that another user's job has just left. Waits as runner_scan_jobs() does. Users may call it
 * at any rate. */
void job_owners_refresh(struct job_owners *owners, uid_t uid);
/* Takes out the CPUs of the jobs that are not known to be this user's; for root, none. A pod is no
 * user's, so it is spared only in the background, or as the one that the borrower is in. If the
 * scan failed or is late, it fails and takes out all. */
int job_owners_withhold(const struct job_owners *owners, uid_t uid, const char *own_job,
                        struct cpuset *cpus, struct error *err);
