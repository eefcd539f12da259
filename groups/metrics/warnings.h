/* Warnings about a group's rows: one line for each reason, however many cells it concerns. */
#pragma once

#include "groups/counting/plan.h"

struct warning {
    const char *verdict;
    const struct error *reason;
    VECTOR(const struct metric *) rows;
};

struct warnings {
    struct arena *arena;     /* set these two, and zero the rest */
    const struct plan *plan; /* of one group */
    VECTOR(struct warning) lines;
};

/* Passes over repeats, and over the group's mistakes, which are printed when it is loaded. Borrows
 * everything; false when memory runs out. */
bool warnings_add(struct warnings *warnings, const struct metric *row, const char *verdict,
                  const struct error *reason);
/* Where counters were busy, it names who is likely to hold them. */
void warnings_print(const struct warnings *warnings);
