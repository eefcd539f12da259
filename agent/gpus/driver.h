/* The measuring thread's side of one vendor's driver: when to open it, and a watch for each GPU. */
#pragma once

#include "agent/gpus/watch.h"

struct gpu_driver {
    const struct system_ops *os;
    enum gpu_vendor vendor;
    bool is_present;          /* otherwise nothing is said of it, and it has no thread */
    struct gpu_health health; /* GPU_MEASURING while it is open */
    /* They stay while the driver is closed, to show which GPUs are missed. */
    struct gpu_watch *watches;
    int count;

    /* Private. */
    struct worker *worker;
    struct gpu_finder *finder;
    enum { DRIVER_AT_REST, DRIVER_WANTS_LOOK, DRIVER_LOOKS } step;
    bool is_watching;
    unsigned rotations; /* since it was woken, or opened */
};

/* Has the driver opened, or its GPUs counted again, without delay. */
void gpu_driver_wake(struct gpu_driver *driver);
/* As a rotation begins. Wakes it now and then, if the kernel has it. */
void gpu_driver_count_rotation(struct gpu_driver *driver);
/* Like gpu_watch_tend(), for the driver and all of its GPUs. */
bool gpu_driver_tend(struct gpu_driver *driver, const struct config *config, int64_t at_ns);
void gpu_driver_collect(struct gpu_driver *driver);

/* Both let go of the driver, for which they wait a quarter of a second at most. Forgetting also
 * drops the watches. Either can be followed by waking it. */
void gpu_driver_pause(struct gpu_driver *driver);
void gpu_driver_forget(struct gpu_driver *driver);
