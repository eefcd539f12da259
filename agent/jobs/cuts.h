/* Cuts time where jobs change, so that each job gets what was counted while it held its CPUs, and
 * tells the series and the observer of it. Times are monotonic. */
#pragma once

#include "agent/jobs/tracker.h"

/* The counts come from this plan from now on. Those of the last plan are dropped. */
void job_cuts_use(struct job_tracker *tracker, struct job_attribution *attribution,
                  const struct machine *machine, int64_t interval_ns);
/* Call it whenever the session is cleared, or begins a rotation without having been cleared. */
void job_cuts_rewind(struct job_tracker *tracker, int64_t now_ns);

/* Between the ends of rotations: follows a scan, and reads the CPUs whose holders it changes. */
void job_cuts_follow(struct job_tracker *tracker, const struct found_jobs *found,
                     const struct job_settings *settings, int64_t now_ns);
/* Whether jobs share a CPU, which may be divided by their CPU times: scan before interrupting. */
bool job_cuts_need_cpu_times(const struct job_tracker *tracker);
/* Tells at once of the jobs that hold any of these CPUs, whose counters are about to go or to come
 * back. NULL stands for all jobs. */
void job_cuts_interrupt(struct job_tracker *tracker, const struct cpuset *cpus, int64_t now_ns);
/* Whether the job runs, and the observer has yet to hear of a good part of its life. That is so
 * only a few times, while the job is young, however often it is interrupted. */
bool job_cuts_lag(const struct job_tracker *tracker, const struct job *job, int64_t now_ns);
/* Tells of the jobs that have stopped and whose GPUs have since been read, or are given up on.
 * Returns when to call it again at the latest. */
int64_t job_cuts_tell_of_gpus(struct job_tracker *tracker, int64_t now_ns);
/* No job gets values for the time since it was last told of. */
void job_cuts_doubt(struct job_tracker *tracker, int64_t now_ns);

/* Where rotations meet, once the session has collected all counters at that time. `found` is NULL
 * if the scan gave no answer. */
void job_cuts_meet(struct job_tracker *tracker, const struct found_jobs *found,
                   const struct job_settings *settings, int64_t now_ns);
/* After that, and before the session is cleared. The series hear of ended jobs too. */
void job_cuts_tell_all(struct job_tracker *tracker, int64_t wall_ns);
