/* A monotonic clock that costs few instructions. Only differences of its ticks mean anything. */
#pragma once

#include "common/base.h"

#include <time.h>

#ifdef __aarch64__

/* The timer that is behind clock_gettime(), without the 90 instructions around it. */
static inline int64_t quick_clock_ticks(void)
{
    int64_t ticks;

    __asm__ volatile("isb\n\tmrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
}

static inline int64_t quick_clock_ns(int64_t ticks)
{
    int64_t hz;

    __asm__("mrs %0, cntfrq_el0" : "=r"(hz));
    return (int64_t)((double)ticks * 1e9 / (double)hz);
}

#else

/* Only the kernel knows whether the time-stamp counter is a clock, and how fast it runs. */
static inline int64_t quick_clock_ticks(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static inline int64_t quick_clock_ns(int64_t ticks)
{
    return ticks;
}

#endif
