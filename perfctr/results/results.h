/* From a set's counts to a report. */
#pragma once

#include "exporters/report/report.h"
#include "perfctr/measurement.h"

struct report_info results_info(struct machine *machine);
/* The first row of the events, for a set without metrics. */
struct report_row results_runtime_row(const double *seconds);
/* Why a formula has no value although its counts are known. */
const struct error *results_blame_formula(struct machine *machine, const struct metric *row,
                                          int cpu);

/* What the set has collected, in the arena. With `remark`, the set's remarks learn which rows are
 * unknown or scaled, and why. */
int results_make(const struct measurement *m, struct set *set, bool warning, struct arena *arena,
                 struct report *report, struct error *err);
