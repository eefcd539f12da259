/* Notices work that is missing from the counts because it ran on CPUs that are not measured. It
 * compares a task clock for any CPU with one on each measured CPU; these take no hardware counter.
 */
#pragma once

#include "groups/counting/per_thread_group.h"
#include "perfctr/measurement.h"

extern const struct kernel_event task_clock;

/* Zeroed means that nothing is watched. */
struct strays {
    struct crew *clocks; /* by column, and last the one for any CPU */
    size_t count;
    uint64_t total_ns, outside_ns;
};

/* Watches nothing without a process, with all CPUs measured, or where the kernel refuses. */
int strays_open(struct strays *strays, struct measurement *m, const struct session_target *target,
                struct error *err);
/* Takes the times, and closes the clocks. */
void strays_stop(struct strays *strays, const struct host *host);
/* After stopping: says how much was missed, if that is a real share, and what to pass instead. */
void strays_warn(const struct strays *strays, const struct measurement *m);
