/* Cuts the session's counts into stretches of time, for only the CPUs that need it. Nothing here
 * allocates after the declaration. */
#pragma once

#include "agent/series/setup.h"

struct stretches {
    /* What each PMU instance has counted since its last cut. Where that is nothing yet, it is what
     * it counted before. */
    struct counts latest;

    /* Private. */
    struct session *session;
    struct counts marks;            /* the session's counts at the last cut */
    int64_t *changed_ns, *taken_ns; /* by CPU: when its holders changed, and when it was read */
};

void stretches_declare(struct stretches *stretches, struct series_setup *setup);
/* Reads the running counters of these CPUs, and those that they share. With `weighs_work` it also
 * reads the CPUs beside them whose last reading says too little of their new holders. */
void stretches_collect(struct stretches *stretches, const struct cpuset *cpus, bool weighs_work,
                       int64_t now_ns);
void stretches_note_change(struct stretches *stretches, const struct cpuset *cpus, int64_t now_ns);
/* Brings `latest` up to date with what the session has collected. */
void stretches_refresh(struct stretches *stretches);
/* What has been collected since the last cut, or NULL for nothing. Refresh first. */
const struct reading *stretches_at(const struct stretches *stretches,
                                   const struct event_group *event_group, int pmu_instance);
void stretches_cut(struct stretches *stretches, const struct event_group *event_group,
                   int pmu_instance);
/* Call it whenever the session is cleared. */
void stretches_rewind(struct stretches *stretches, int64_t now_ns);
