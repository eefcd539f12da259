/* What the perfmon_ calls can tell of the markers between INIT and CLOSE. Any thread may ask. */
#pragma once

#include "groups/group.h"

/* NULL without a run. */
const struct group *marker_active_group(void);

/* An event row's count for the living threads of that CPU's column, each from its first marker call
 * to its latest stop. NaN if there are none, and for a counter that CPUs share. */
double marker_count_so_far(const struct group *group, const struct metric *row, int cpu);
/* Frees what CLOSE has left of a run, and with it the hold on the machine. */
void marker_free_ended_run(void);
