/* Holds counts against the laws that the description names for their events, and finds those that
 * cannot be true. Sets of a bundle's counters have a bit for each position. Nothing here allocates.
 */
#pragma once

#include "groups/counting/counts.h"

/* Notes in each bundle which law binds which counters, once the bundles are final. */
void audit_prepare(struct plan *plan);

/* Sets `withheld` in every tally anew. Returns the reason for some counter that fails, or NULL. */
const struct error *audit_counts(struct counts *counts);
/* Why a counter is withheld. */
const struct error *audit_reason(const struct bundle *bundle, size_t position, double seconds);

/* The counters that break a law which one bundle suffices to judge. That is all but traffic. */
uint32_t audit_bundle(const struct bundle *bundle, const uint64_t *counts);

/* A bundle's counts at the CPU's site, or NULL if it has not counted. */
typedef const uint64_t *counts_reader(const void *context, const struct bundle *bundle, int cpu);

/* True if the memory traffic of a CPU's socket must be withheld: all of its channels show none, and
 * are not trusted. Any traffic sets `is_trusted`. Some of the channels alone may be idle. */
bool audit_traffic(const struct plan *plan, int cpu, counts_reader *read, const void *context,
                   bool *is_trusted);
