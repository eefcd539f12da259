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

/* Has the GPU opened, and returns at once. The thread holds the list. */
int gpu_reader_open(struct gpu_list *list, int index, struct gpu_reader **out, struct error *err);
/* One that hangs in the driver is left behind at once. Accepts NULL. */
void gpu_reader_close(struct gpu_reader *reader, int64_t deadline_ns);

/* Waits for the opening. False at the deadline. */
bool gpu_reader_await_open(struct gpu_reader *reader, int64_t deadline_ns);
/* After that: the GPU's identity, or why it could not be opened. */
int gpu_reader_identify(const struct gpu_reader *reader, struct gpu_identity *out,
                        struct error *err);

/* Has a mark set on a GPU that is open, and returns at once. */
void gpu_reader_ask(struct gpu_reader *reader, const struct gpu_request *request);
/* Follows each request. -ETIMEDOUT, and at once while an earlier one is unanswered. */
int gpu_reader_await(struct gpu_reader *reader, int64_t deadline_ns, struct gpu_interval *out,
                     struct error *err);
