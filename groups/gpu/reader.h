/* The thread that makes all calls on one GPU, so that several GPUs are read at the same moment and
 * one that hangs costs only its own values. It keeps numbered marks, and tells what happened since
 * one was last set. Between marks it samples the gauges, whose mean two end points do not give. */
#pragma once

#include "collectors/gpu/gpu.h"

struct gpu_amounts {
    /* A total's growth. For the other kinds, the value's integral over time. */
    double sums[GPU_COUNTER_COUNT];
    double known_seconds[GPU_COUNTER_COUNT]; /* the time that each sum covers */
};

struct gpu_interval {
    int64_t begin_ns, end_ns; /* monotonic; 0 where there was no sample */
    struct gpu_amounts amounts;
};

struct gpu_request {
    size_t mark;
    gpu_counter_set wanted;
    bool keep_sampling; /* the gauges, until the next request */
};

struct gpu_reader;

/* Takes over the GPU, if it succeeds. */
int gpu_reader_open(struct gpu *gpu, struct gpu_reader **out, struct error *err);
/* False if the thread hangs in the driver. It then keeps the GPU, whose list must stay open. */
bool gpu_reader_close(struct gpu_reader *reader, int64_t deadline_ns);

/* Has a mark set, and returns at once. */
void gpu_reader_ask(struct gpu_reader *reader, const struct gpu_request *request);
/* Follows each request. -ETIMEDOUT, and at once while an earlier one is unanswered. */
int gpu_reader_await(struct gpu_reader *reader, int64_t deadline_ns, struct gpu_interval *out,
                     struct error *err);
