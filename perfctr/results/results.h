/* From a set's counts, a region or a GPU's interval to a result. */
#pragma once

#include "exporters/tables/result.h"
#include "groups/metrics/marker_file.h"
#include "perfctr/measurement.h"

struct result_info results_info(struct machine *machine);

/* Zeroed means empty. Free the arena. */
struct results {
    VECTOR(struct result_table) list;
    struct arena arena;
};

/* What the set has collected. With `warn`, the set's warnings learn which rows are unknown or
 * scaled, and why. */
int results_add_set(struct results *results, const struct measurement *m, struct set *set,
                    bool warn, struct error *err);
/* The region's set learns that it had a turn, and which rows are unknown and why. -EINVAL: the
 * region does not fit the sets. */
int results_add_region(struct results *results, struct measurement *m,
                       const struct marker_region *region, struct error *err);
/* A merged region of the GPUs. */
int results_add_gpu_region(struct results *results, const struct measurement *m,
                           const struct marker_region *region, struct error *err);
/* The last interval of each -W. */
int results_add_gpus(struct results *results, const struct measurement *m, struct error *err);
