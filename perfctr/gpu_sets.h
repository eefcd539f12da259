/* The part of a measurement that -G and -W ask for. Without -W, opening and warning do nothing. */
#pragma once

#include "groups/gpu/stopwatch.h"
#include "groups/metrics/marker_file.h"
#include "perfctr/options.h"

/* Start with a zeroed one, and close its session whatever fails. */
struct gpu_sets {
    struct gpu_session *session; /* NULL without -W, as is the stopwatch */
    struct gpu_stopwatch *stopwatch;
};

/* Opens the GPUs, and prints which they are and the groups' notes. */
int gpu_sets_open(struct gpu_sets *gpus, const struct options *options,
                  const struct search_paths *paths, struct error *err);

/* Says why events are unknown. */
void gpu_sets_warn(const struct gpu_sets *gpus, bool were_measured);

/* Adds one process's regions to those of others, which may have watched the same GPUs at the same
 * time. So nothing adds up but the calls: a value is a mean weighted by time, and a total is its
 * mean rate over the longest time. */
int gpu_sets_merge_regions(const struct gpu_sets *gpus, struct marker_results *all,
                           const struct marker_results *one, struct error *err);
