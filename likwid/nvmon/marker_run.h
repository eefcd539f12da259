/* One process's measurement with the GPU markers, from INIT to CLOSE. */
#pragma once

#include "groups/gpu/stopwatch.h"
#include "likwid/marker/column_clock.h"
#include "likwid/marker/common.h"

#include <semaphore.h>

/* A tag in one set. A GPU's counters know no threads, so neither does a region. */
struct gpu_region {
    const char *tag;
    int set;
    uint64_t calls;
    struct gpu_stopwatch *stopwatch;
    struct seat seat;
    int64_t start_ticks, added_ticks; /* as the seat gives them */
};

struct gpu_run {
    struct gpu_session *session;
    int active_set;
    VECTOR(struct gpu_region *) regions; /* in the order of first use */
    struct map *tags;                    /* by set */
    struct marker_output output;
    struct column_clocks clocks;
    sem_t close_request;
    struct arena arena, region_arena; /* the second is mapped */
};

/* -ENODATA: the environment does not ask for markers. */
int gpu_run_open(struct gpu_run **out, struct error *err);
/* Has the run's own thread close it, since that needs the heap, and waits a bounded time for it. So
 * a signal handler may call this. */
void gpu_run_close(struct gpu_run *run);
void gpu_run_leave_seats(struct gpu_run *run); /* to later processes, at the exit */

/* In the active set. NULL if there is none, or when memory runs out. */
struct gpu_region *gpu_run_find(const struct gpu_run *run, const char *tag);
struct gpu_region *gpu_run_register(struct gpu_run *run, const char *tag);

/* Neither calls the driver, which an ending process may have shut down, or uses the heap. A failure
 * is reported. */
int gpu_run_write(const struct gpu_run *run, const struct marker_output *output);
/* To where the environment says, with a warning for all that is missing. */
void gpu_run_deliver(const struct gpu_run *run);
