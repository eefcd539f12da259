/* Holds work that others ask for to a hundredth of the time, after a burst. */
#pragma once

#include "common/os/system_ops.h"

#include <sys/param.h>

enum { ALLOWANCE_ONE_IN = 100 };
#define ALLOWANCE_BURST_NS (50 * NS_PER_MS)
#define ALLOWANCE_LEAST_COST_NS (NS_PER_MS / 20)    /* for waking the thread that does the work */
#define ALLOWANCE_LONGEST_WAIT_NS (500 * NS_PER_MS) /* a borrower waits for less than a second */

static inline int64_t thread_cpu_ns(void)
{
    struct timespec time = { 0 };

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * NS_PER_S + time.tv_nsec;
}

/* Zeroed, it is whole. */
struct allowance {
    int64_t due_ns;
};

static inline bool allowance_is_left(const struct allowance *allowance, int64_t now_ns)
{
    return now_ns >= allowance->due_ns;
}

static inline void allowance_spend(struct allowance *allowance, int64_t cost_ns, int64_t now_ns)
{
    int64_t from_ns = MAX(allowance->due_ns, now_ns - ALLOWANCE_ONE_IN * ALLOWANCE_BURST_NS);
    int64_t due_ns = from_ns + ALLOWANCE_ONE_IN * MAX(cost_ns, ALLOWANCE_LEAST_COST_NS);

    allowance->due_ns = MIN(due_ns, now_ns + ALLOWANCE_LONGEST_WAIT_NS);
}
