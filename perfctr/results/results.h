/* From a set's counts, a region or a GPU's interval to a result. */
#pragma once

#include "exporters/tables/marker_file.h"
#include "exporters/tables/result.h"
#include "perfctr/measurement.h"

struct result_info results_info(struct machine *machine);

/* What the set has collected, in the arena. With `warn`, the set's warnings learn which rows are
 * unknown or scaled, and why. */
int results_make(const struct measurement *m, struct set *set, bool warn, struct arena *arena,
                 struct result *result, struct error *err);
/* In the measurement's arena. The region's set learns that it had a turn, and which rows are
 * unknown and why. -EINVAL: the region does not fit the sets. */
int results_of_region(struct measurement *m, const struct marker_region *region,
                      struct result *result, struct error *err);
/* Of a merged region of the GPUs, or of their last interval, which is a region without a tag. */
int results_of_gpus(const struct measurement *m, const struct marker_region *region,
                    struct arena *arena, struct result *result, struct error *err);
