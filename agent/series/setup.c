#include "agent/series/setup.h"

const char *setup_number(struct series_setup *setup, int number)
{
    const char *text = arena_printf(setup->arena, "%d", number);

    setup->failed |= !text;
    return text;
}

void *setup_array(struct series_setup *setup, size_t count, size_t size)
{
    void *items = arena_array(setup->arena, count, size);

    setup->failed |= !items;
    return items;
}
