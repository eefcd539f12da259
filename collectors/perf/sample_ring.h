/* The ring into which the kernel writes the samples of one CPU. */
#pragma once

#include "common/os/system_ops.h"

enum { MAX_SAMPLE_WORDS = 40 };

/* Zeroed means closed. */
struct sample_ring {
    struct perf_event_mmap_page *page;
    size_t bytes;
    int fd; /* events are redirected to it */
};

/* `bytes` is a power of two, and becomes at least a page. Returns 0 or -errno. */
int sample_ring_open(struct sample_ring *ring, const struct system_ops *os, int cpu, size_t bytes);
void sample_ring_close(struct sample_ring *ring, const struct system_ops *os);

typedef void sample_visitor(void *context, const uint64_t *words, size_t count);

/* Visits the samples in their order, and makes room for more. False if the ring was so full that
 * some may be missing. */
bool sample_ring_drain(struct sample_ring *ring, sample_visitor *visit, void *context);
