/* What the agent knows of one GPU. */
#pragma once

#include "agent/jobs/gpu_users.h"

enum gpu_state {
    GPU_STARTING,
    GPU_MEASURING,
    GPU_SUSPENDED,
    GPU_PAUSED,
    GPU_LATE,
    GPU_LOST,
    GPU_DENIED,
    GPU_FAILED,
    GPU_STATE_COUNT
};

const char *gpu_state_name(enum gpu_state state);

static inline bool gpu_state_is_fault(enum gpu_state state)
{
    return state >= GPU_LATE;
}

/* A fault that the driver has told of. */
static inline bool gpu_state_is_error(enum gpu_state state)
{
    return state > GPU_LATE;
}

struct gpu_reading {
    enum gpu_state state;
    struct error reason;          /* for a fault */
    struct gpu_identity identity; /* as it was last known; its index is the vendor's own */

    /* These count only in the state GPU_MEASURING. */
    double values[GPU_COUNTER_COUNT]; /* as from gpu_values_between() */
    double totals[GPU_COUNTER_COUNT]; /* as in the later sample */
    double seconds;                   /* between the samples; NaN if there is only one */
    struct gpu_users users;
};

/* The state that an error of gpu.h stands for. */
enum gpu_state gpu_state_after(int rc);
