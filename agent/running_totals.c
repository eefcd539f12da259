#include "agent/running_totals.h"

#include <math.h>

double *running_totals_find(struct running_totals *totals, const char *key)
{
    double *total = map_get(&totals->values, key);

    if (total)
        return total;
    total = arena_array(&totals->arena, 1, sizeof *total);
    key = arena_copy(&totals->arena, key);
    if (!total || !key || !VECTOR_ADD(&totals->arena, &totals->keys, key))
        return NULL;
    *total = NAN;
    return map_put(&totals->values, &totals->arena, key, total) ? total : NULL;
}
