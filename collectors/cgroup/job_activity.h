/* Whether a job runs, by its cgroups and its processes. */
#pragma once

#include "collectors/cgroup/cgroup_watch.h"
#include "collectors/cgroup/job_cgroups.h"

/* Also watches, for the job's key, all that would tell of a change. `watch` may be NULL. */
enum job_activity job_find_activity(struct job_scan *scan, const struct job_places *places,
                                    const struct job_cgroup *job, struct cgroup_watch *watch);
