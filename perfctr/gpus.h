/* The part of a measurement that -G and -W ask for. Without -W, each of these does nothing. */
#pragma once

#include "exporters/report/marker_file.h"
#include "groups/gpu/span.h"
#include "perfctr/options.h"

/* Start with a zeroed one, and close it whatever fails. */
struct gpus {
    struct gpu_meter *meter; /* or NULL */
    struct gpu_span *span;
    bool had_sample;
};

/* Opens the GPUs, and prints which they are and the groups' notes. */
int gpus_open(struct gpus *gpus, const struct options *options, const struct search_paths *paths,
              struct error *err);
void gpus_close(struct gpus *gpus);
size_t gpus_set_count(const struct gpus *gpus);

void gpus_start(struct gpus *gpus);
void gpus_end_interval(struct gpus *gpus);
void gpus_stop(struct gpus *gpus);

/* As a region without a tag, in the arena. False when memory runs out. */
bool gpus_last_interval(const struct gpus *gpus, size_t set, struct arena *arena,
                        struct marker_region *out);
/* Says why events are unknown. */
void gpus_warn(const struct gpus *gpus);

/* Adds one process's regions to those of others, which may have watched the same GPUs at the same
 * time. So nothing adds up but the calls: a value is a mean weighted by time, and a total is its
 * mean rate over the longest time. */
int gpus_merge_regions(const struct gpus *gpus, struct marker_results *all,
                       const struct marker_results *one, struct error *err);
