/* For the planner: building bundles, and asking the kernel whether they run. */
#pragma once

#include "groups/counting/plan.h"

bool bundle_holds(const struct bundle *bundle, const struct counters *counters);
/* Adds the counters if the kernel runs them all together, and else changes nothing. */
bool bundle_join(const struct plan *plan, struct bundle *bundle, const struct counters *counters);

/* Linux 6.1 gives all of Intel's uncore PMUs one cpumask, and refuses an event on a socket that
 * lacks the unit. Takes the unit from the CPUs of such a socket, as a later kernel's mask does. */
void plan_drop_absent_sites(const struct plan *plan, const struct counter *counter);
/* Tries a counter alone, and records the verdict. */
int plan_ask_about(struct plan *plan, const struct counter *counter, struct error *err);
/* Fills in the metrics' terms, once the bundles are final. */
int plan_assign_sources(struct plan *plan, struct error *err);
