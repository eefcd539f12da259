/* The values of counters, by series. They outlive plans and layouts, so that nothing resets. */
#pragma once

#include "common/map.h"

struct running_totals {
    struct arena arena;
    struct map values;
    struct names keys;
    size_t owner_labels; /* so many leading labels say whose the totals are, and are in no key */
};

/* A new total is NaN. NULL when memory runs out. */
double *running_totals_find(struct running_totals *totals, const char *key);
