/* Divides what a CPU counted among the jobs that hold it together. */
#pragma once

#include "agent/jobs/job.h"
#include "groups/counting/counts.h"

/* What one event group counted on such a CPU between two cuts. */
struct cpu_stretch {
    int cpu, holders;
    const struct event_group *event_group;
    const struct reading *reading;
};

struct cpu_portion {
    double counts[MAX_GROUP_EVENTS];
    double share_of_work; /* the job's claim on what the CPU's work earns of its socket's counts */
    bool is_estimate;
};

void shared_cpu_divide(const struct cpu_stretch *stretch, const struct job *holder,
                       struct cpu_portion *portion);
