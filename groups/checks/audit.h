/* Holds counts against the laws that the description names for their events, and finds those that
 * cannot be true. Sets of an event group's counters have a bit for each position. Nothing here
 * allocates.
 */
#pragma once

#include "groups/counting/counts.h"

/* Notes in each event group which law binds which counters, once the event groups are final. */
void audit_prepare(struct plan *plan);

/* Sets `withheld` in every reading anew. Returns the reason for some counter that fails, or NULL.
 */
const struct error *audit_counts(struct counts *counts);
/* Why a counter is withheld. */
const struct error *audit_reason(const struct event_group *event_group, size_t position,
                                 double seconds);

/* The counters that break a law which one event group suffices to judge. That is all but traffic.
 */
uint32_t audit_event_group(const struct event_group *event_group, const uint64_t *counts);

/* An event group's counts at the CPU's PMU instance, or NULL if it has not counted. */
typedef const uint64_t *counts_reader(const void *context, const struct event_group *event_group,
                                      int cpu);

/* True if the memory traffic of a CPU's socket must be withheld: all of its channels show none, and
 * are not trusted. Any traffic sets `is_trusted`. Some of the channels alone may be idle. */
bool audit_traffic(const struct plan *plan, int cpu, counts_reader *read, const void *context,
                   bool *is_trusted);
