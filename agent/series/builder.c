#include "agent/series/builder.h"

const char *builder_number(struct series_builder *builder, int number)
{
    const char *text = arena_printf(builder->arena, "%d", number);

    builder->failed |= !text;
    return text;
}

void *builder_array(struct series_builder *builder, size_t count, size_t size)
{
    void *items = arena_array(builder->arena, count, size);

    builder->failed |= !items;
    return items;
}
