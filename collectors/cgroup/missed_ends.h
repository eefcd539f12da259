/* When many jobs end at once, their cgroups go before the agent has read their last CPU time, and
 * faster than their parent's account can be told apart. How long their CPUs were busy tells it. */
#pragma once

#include "collectors/cgroup/job_cgroups.h"

/* After each scan, once `sharing` is up to date. It serves only jobs with CPUs of their own. */
void missed_ends_settle(struct found_jobs *jobs, int64_t now_ns);
