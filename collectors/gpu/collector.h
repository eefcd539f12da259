/* The GPUs as collectors: one for each vendor's driver, whose instances are its GPUs. */
#pragma once

#include "collectors/gpu/users.h"

/* The time from one sample to the next, whether they were regular ones or cuts. */
struct gpu_stretch {
    int64_t from_ns, to_ns;           /* monotonic; the same if there is only one sample */
    double values[GPU_COUNTER_COUNT]; /* as from gpu_values_between() */
    struct gpu_users users;           /* at its end */
};

/* The result of a GPU's collection. Its identity is a struct gpu_identity. */
struct gpu_reading {
    double values[GPU_COUNTER_COUNT]; /* as from gpu_values_between() */
    double totals[GPU_COUNTER_COUNT]; /* as in the later sample */
    double seconds;                   /* between the regular samples; NaN if there is only one */
    struct gpu_stretch stretch;       /* the latest, and all that a cut changes */
};
