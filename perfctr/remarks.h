/* Warnings about a group's rows: one line for each reason, however many cells it concerns. */
#pragma once

#include "groups/group.h"

struct remark {
    const char *verdict;
    const struct error *reason;
    const struct metric *first, *last;
    size_t row_count;
};

struct remarks {
    struct arena *arena; /* set these two, and zero the rest */
    const struct group *group;
    VECTOR(struct remark) lines;
};

/* Add row by row. Passes over the group's mistakes, which are printed when it is loaded. Borrows
 * everything; false when memory runs out. */
bool remarks_add(struct remarks *remarks, const struct metric *row, const char *verdict,
                 const struct error *reason);
void remarks_print(const struct remarks *remarks);
