/* For the planner: building bundles, and asking the kernel whether they run. */
#pragma once

#include "groups/plan.h"

struct counters {
    const struct counter **items;
    size_t count, capacity;
};

bool bundle_holds(const struct bundle *bundle, const struct counters *counters);
/* Adds the counters if the kernel runs them all together, and else changes nothing. */
bool bundle_join(const struct plan *plan, struct bundle *bundle, const struct counters *counters);

/* Tries a counter alone, and records the verdict. */
int plan_ask_about(struct plan *plan, const struct counter *counter, struct error *err);
/* Where trials run; NULL if no measured CPU has the unit. */
const struct site *plan_trial_site(const struct plan *plan, const struct unit *unit);
/* Fills in the metrics' terms, once the bundles are final. */
int plan_assign_sources(struct plan *plan, struct error *err);
