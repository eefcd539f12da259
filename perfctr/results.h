/* From a stopped measurement to a report. */
#pragma once

#include "exporters/report.h"
#include "perfctr/measurement.h"
#include "perfctr/remarks.h"

struct report_info results_info(struct machine *machine);

/* The remarks say which rows are unknown or scaled, and why. Both live as long as the measurement.
 */
int results_make(struct measurement *m, struct report *report, struct remarks *remarks,
                 struct error *err);
