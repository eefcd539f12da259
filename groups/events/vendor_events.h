/* Events from the vendor's lists: Intel's perfmon and Linux's pmu-events. The lists are read on the
 * first call, so a run that names only built-in events never pays for them. */
#pragma once

#include "groups/machine/machine.h"

struct vendor_event {
    const char *name;     /* as the vendor writes it */
    const char *spelling; /* as LIKWID would */
    const char *unit;     /* the kernel's PMU without its number; NULL for the core's */
    const char *role;     /* on a hybrid, the core PMU that it is for; else NULL */
    const char *terms;    /* NULL if the list's entry cannot be used */
    const char *problem;  /* why not */
    const char *counters; /* of a fixed counter's event, as in an event_definition; else NULL */
};

struct vendor_lists {
    VECTOR(struct vendor_event) events;
    size_t file_count;
    const char *passed_over; /* a folder whose lists are all for other CPUs, or NULL */
    /* Each core type's description, with the lists' events in place of its own, and with a counter
     * family for each unit that it lacked. */
    struct description descriptions[MAX_CORE_TYPES];
    const struct error *problem;
};

int vendor_lists_load(struct machine *machine, const struct vendor_lists **out, struct error *err);

/* Finds an event in either spelling; the counter may be NULL. If the lists have it, replaces the
 * name and the description with theirs, and else changes nothing. -ENOTSUP: it is another core
 * type's. */
int vendor_event_find(struct machine *machine, const struct core_type *type, const char *counter,
                      const char **name, const struct description **description, struct error *err);

/* Adds to the remedy for an unknown event where lists go, and what became of those that are there.
 */
void vendor_lists_advise(const struct machine *machine, struct error *err);
