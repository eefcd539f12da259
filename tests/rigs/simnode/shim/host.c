/* What the launcher needs to know of the real machine. */
#include "shim.h"

#include <unistd.h>
#include <x86intrin.h>

enum { SAMPLE_TRIES = 20, CALIBRATION_US = 20000 };

struct tsc_sample {
    uint64_t ns, ticks;
};

int simnode_can_trap_cpuid(void)
{
    return cpuid_allow(false) == 0 && cpuid_allow(true) == 0;
}

/* The tightest of several tries, in case one is preempted. */
static struct tsc_sample sample_tsc(void)
{
    struct tsc_sample best = { 0 };
    uint64_t best_width = UINT64_MAX;

    for (int i = 0; i < SAMPLE_TRIES; i++) {
        uint64_t before = __rdtsc();
        uint64_t ns = monotonic_ns();
        uint64_t width = __rdtsc() - before;
        if (width < best_width) {
            best_width = width;
            best = (struct tsc_sample){ .ns = ns, .ticks = before };
        }
    }
    return best;
}

int simnode_tsc_mhz(void)
{
    struct tsc_sample first = sample_tsc();
    usleep(CALIBRATION_US);
    struct tsc_sample last = sample_tsc();

    uint64_t ns = last.ns - first.ns;
    return (int)(((last.ticks - first.ticks) * 1000 + ns / 2) / ns);
}
