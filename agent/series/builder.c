#include "agent/series/builder.h"

#include <math.h>

int builder_add(struct series_builder *builder, struct family family, const struct labels *labels)
{
    int series =
        builder->failed ? -1 : layout_add(builder->layout, &family, labels->items, labels->count);

    builder->failed = series < 0;
    return series;
}

static double *find_total(struct running_totals *totals, const char *key)
{
    double *value = map_get(&totals->values, key);

    if (value)
        return value;
    value = ARENA_NEW(&totals->arena, double);
    key = arena_copy(&totals->arena, key);
    if (!value || !key || !map_put(&totals->values, &totals->arena, key, value))
        return NULL;
    *value = NAN;
    return value;
}

double *running_totals_find(struct running_totals *totals, const struct family *family,
                            const struct labels *labels)
{
    struct buffer key = { 0 };

    buffer_printf(&key, "%s_%s", family->scope, family->name);
    for (size_t i = 0; i < labels->count; i++)
        buffer_printf(&key, "\n%s", labels->items[i].value);

    double *value = key.failed ? NULL : find_total(totals, key.data);
    buffer_free(&key);
    return value;
}

struct running_total builder_add_total(struct series_builder *builder, struct family family,
                                       const struct labels *labels)
{
    family.is_counter = true;

    struct running_total total = { builder_add(builder, family, labels),
                                   running_totals_find(builder->totals, &family, labels) };
    builder->failed |= !total.value;
    return total;
}

const char *builder_text(struct series_builder *builder, const char *allocated)
{
    builder->failed |= !allocated;
    return allocated ? allocated : "";
}

const char *builder_number(struct series_builder *builder, int number)
{
    return builder_text(builder, arena_printf(builder->arena, "%d", number));
}

void *builder_array(struct series_builder *builder, size_t count, size_t size)
{
    void *items = arena_array(builder->arena, count, size);

    builder->failed |= !items;
    return items;
}

void total_add(const struct running_total *total, double amount, struct snapshot *snapshot)
{
    if (!isnan(amount))
        *total->value = isnan(*total->value) ? amount : *total->value + amount;
    snapshot->values[total->series] = *total->value;
}
