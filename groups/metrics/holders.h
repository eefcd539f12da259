/* Why counters were multiplexed or never ran. The kernel does not say, so these are suspects. */
#pragma once

#include "groups/counting/plan.h"

/* Replaces the remedy with the likely causes, if there are any. It reads all of /proc, so call it
 * only for a warning. */
void holders_name(const struct plan *plan, struct error *err);
