/* The GPUs as collectors: one for each vendor's driver, whose instances are its GPUs. */
#pragma once

#include "collectors/gpu/users.h"

/* The result of a GPU's collection. Its identity is a struct gpu_identity. */
struct gpu_reading {
    double values[GPU_COUNTER_COUNT]; /* as from gpu_values_between() */
    double totals[GPU_COUNTER_COUNT]; /* as in the later sample */
    double seconds;                   /* between the samples; NaN if there is only one */
    int64_t taken_ns;                 /* the later sample, on the monotonic clock */
    struct gpu_users users;
};
