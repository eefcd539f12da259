/* The node's GPUs, for the measuring thread. Drivers are called only by workers: one for each GPU,
 * and one for each vendor whose driver is there. GPUs are numbered vendor by vendor. */
#pragma once

#include "agent/gpus/driver.h"
#include "agent/jobs/gpu_shares.h"

/* Zeroed means closed. */
struct gpus {
    struct gpu_driver drivers[GPU_VENDOR_COUNT];
    struct gpu_usage usage[GPU_LIMIT]; /* by index, as of gpus_collect() */

    /* Private. */
    const struct system_ops *os;
    const struct config *config;
    bool is_installed[GPU_VENDOR_COUNT], was_enabled, is_paused;
    int64_t at_ns, poll_ns, patience_ns;
    size_t logged_count;
};

void gpus_open(struct gpus *gpus, const struct system_ops *os);
/* Borrows the config. Drivers that failed are tried again. */
void gpus_configure(struct gpus *gpus, const struct config *config);
/* If a call still hangs, the process will end without the exit handlers of the driver's library. */
void gpus_close(struct gpus *gpus);

/* A pause lets go of the drivers, so that a GPU can be reset or its driver replaced. */
void gpus_pause(struct gpus *gpus);
void gpus_resume(struct gpus *gpus);

/* As a rotation begins, for readings at that time. */
void gpus_ask(struct gpus *gpus, int64_t at_ns);
/* Opening a driver and taking first samples are steps that follow one another. While one is under
 * way, gpus_tend() is due at this time; otherwise it is INT64_MAX. */
int64_t gpus_deadline(const struct gpus *gpus);
void gpus_tend(struct gpus *gpus);
/* As the rotation ends. Logs faults and their ends. */
void gpus_collect(struct gpus *gpus);

size_t gpus_count(const struct gpus *gpus);
struct gpu_watch *gpus_watch(const struct gpus *gpus, size_t index);
