/* From a set's counts, a region or a GPU's interval to a report. */
#pragma once

#include "exporters/report/marker_file.h"
#include "exporters/report/report.h"
#include "perfctr/measurement.h"

struct report_info results_info(struct machine *machine);

/* What the set has collected, in the arena. With `warn`, the set's warnings learn which rows are
 * unknown or scaled, and why. */
int results_make(const struct measurement *m, struct set *set, bool warn, struct arena *arena,
                 struct report *report, struct error *err);
/* In the measurement's arena. The region's set learns that it had a turn, and which rows are
 * unknown and why. -EINVAL: the region does not fit the sets. */
int results_of_region(struct measurement *m, const struct marker_region *region,
                      struct report *report, struct error *err);
/* Of a merged region of the GPUs, or of their last interval, which is a region without a tag. */
int results_of_gpus(const struct measurement *m, const struct marker_region *region,
                    struct arena *arena, struct report *report, struct error *err);
