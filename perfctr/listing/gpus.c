/* -e and -E for GPUs. */
#include "perfctr/listing/listing.h"

#include "collectors/gpu/counters.h"

#include <stdio.h>

static bool passes(const regex_t *filter, const struct gpu_counter_info *counter)
{
    return !filter || !regexec(filter, counter->name, 0, NULL, 0);
}

void listing_gpu_events(const regex_t *filter)
{
    static const char *const kinds[] = {
        [GPU_GAUGE] = "mean of samples", [GPU_TOTAL] = "growth", [GPU_AVERAGE] = "mean from GPM"
    };
    const struct gpu_counter_info *end = gpu_counters + GPU_COUNTER_COUNT;
    size_t count = 0;

    for (const struct gpu_counter_info *counter = gpu_counters; counter < end; counter++)
        count += passes(filter, counter);
    printf("Found %zu GPU event(s). Each fits any of the counters GPU0, GPU1, ...\n"
           "Event tags (tag, value, the agent's series, description):\n",
           count);
    for (const struct gpu_counter_info *counter = gpu_counters; counter < end; counter++)
        if (passes(filter, counter))
            printf("%s, %s, hpmon_gpu_%s, %s\n", counter->name, kinds[counter->kind],
                   counter->metric, counter->help);
}
