/* From a region of the Marker API to a report. */
#pragma once

#include "exporters/report/marker_file.h"
#include "exporters/report/report.h"
#include "perfctr/measurement.h"

/* In the measurement's arena. The region's set learns that it had a turn, and which rows are
 * unknown and why. -EINVAL: the region does not fit the sets. */
int region_report(struct measurement *m, const struct marker_region *region, struct report *report,
                  struct error *err);
