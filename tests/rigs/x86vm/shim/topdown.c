/* PERF_METRICS has a byte for each category: its share, in 255ths, of all the slots in the slots
 * counter. A write restores the categories from those bytes, and so loses their precision. */
#include "shim.h"

enum { FIRST_LEVEL = 4, CATEGORIES = 8, WHOLE = 0xff };

static uint64_t share(double part, double slots)
{
    return (uint64_t)(WHOLE * part / slots + 0.5);
}

uint64_t metrics_read(struct counter *slots)
{
    double total = counter_value(slots), before = 0;
    uint64_t value = 0;

    for (int i = 0; i < CATEGORIES && total > 0; i++) {
        double part = counter_value(&slots[1 + i]);

        /* The first level adds up to the whole, so its running sum is what is rounded. */
        if (i >= FIRST_LEVEL)
            before = 0;
        value |= ((share(before + part, total) - share(before, total)) & WHOLE) << 8 * i;
        before += part;
    }
    return value;
}

void metrics_write(struct counter *slots, uint64_t value)
{
    for (int i = 0; i < CATEGORIES; i++)
        counter_set(&slots[1 + i], counter_value(slots) * (double)(value >> 8 * i & WHOLE) / WHOLE);
}
