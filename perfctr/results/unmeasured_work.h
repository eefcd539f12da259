/* Notices work that is missing from the counts because it ran on CPUs that are not measured. It
 * compares a task clock for any CPU with one on each measured CPU; these take no hardware counter.
 */
#pragma once

#include "groups/counting/per_thread_group.h"
#include "perfctr/measurement.h"

/* Zeroed means that nothing is watched. */
struct unmeasured_work {
    struct per_thread_group *clocks; /* by column, and last the one for any CPU */
    size_t count;
    uint64_t total_ns, outside_ns;
};

/* Watches nothing without a process, with all CPUs measured, or where the kernel refuses. */
int unmeasured_work_open(struct unmeasured_work *unmeasured_work, struct measurement *m,
                         const struct session_target *target, struct error *err);
/* Takes the times, and closes the clocks. */
void unmeasured_work_stop(struct unmeasured_work *unmeasured_work, const struct system_ops *os);
/* After stopping: says how much was missed, if that is a real share, and what to pass instead. */
void unmeasured_work_warn(const struct unmeasured_work *unmeasured_work,
                          const struct measurement *m);
