#include "collectors/host/collector.h"

/* Each name stands for NAME_collector, in NAME.c. */
/* clang-format off */
#define COLLECTORS(ENTRY) \
    ENTRY(cpu) \
    ENTRY(load) \
    ENTRY(memory) \
    ENTRY(numa) \
    ENTRY(pressure) \
    ENTRY(network) \
    ENTRY(disk) \
    ENTRY(infiniband) \
    ENTRY(lustre) \
    ENTRY(nfs) \
    ENTRY(hwmon) \
    ENTRY(throttle) \
    ENTRY(ecc) \
    /* end */
/* clang-format on */

#define DECLARE(name) extern const struct host_collector name##_collector;
#define ADDRESS(name) &name##_collector,

COLLECTORS(DECLARE)

const struct host_collector *const host_collectors[] = { COLLECTORS(ADDRESS) };
const size_t host_collector_count = COUNT_OF(host_collectors);

_Static_assert(COUNT_OF(host_collectors) <= HOST_MAX_COLLECTORS, "raise HOST_MAX_COLLECTORS");
