/* The nominal clock rate, at which reference cycles tick. */
#pragma once

#include "common/os/system_ops.h"

struct nominal_clock {
    const struct system_ops *os;
    struct tick_sample start;
    double hz;
    bool settled;
};

/* Start early: on x86 the rate is the time-stamp counter's, timed from this call. */
void nominal_clock_start(struct nominal_clock *clock, const struct system_ops *os);
/* NaN where the machine does not tell. Waits until half a millisecond has passed since the start.
 */
double nominal_clock_hz(struct nominal_clock *clock);
