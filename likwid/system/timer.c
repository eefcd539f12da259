#include "collectors/cpu/nominal_clock.h"

#include <likwid.h>
#include <math.h>
#include <pthread.h>

/* Long enough for five digits. */
#define CALIBRATION_NS (10 * NS_PER_MS)

#ifdef __x86_64__
static uint64_t read_ticks(void)
{
    /* The fences keep the timed instructions on their side of the reading. */
    __builtin_ia32_lfence();
    uint64_t ticks = __builtin_ia32_rdtsc();
    __builtin_ia32_lfence();
    return ticks;
}

uint64_t timer_getCycleClock(void)
{
    return timer_getCpuClock();
}
#else
static uint64_t read_ticks(void)
{
    return (uint64_t)os_now_ns(&linux_os);
}

uint64_t timer_getCycleClock(void)
{
    return NS_PER_S;
}
#endif

static uint64_t nominal_hz;

static void calibrate(void)
{
    const struct system_ops *os = &linux_os;
    struct nominal_clock clock;

    nominal_clock_start(&clock, os);
    if (!clock.settled)
        os->wait(os, os_now_ns(os) + CALIBRATION_NS, -1);

    double hz = nominal_clock_hz(&clock);
    nominal_hz = isnan(hz) ? 0 : (uint64_t)hz;
}

void timer_init(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, calibrate);
}

void timer_finalize(void)
{
}

uint64_t timer_getCpuClock(void)
{
    timer_init();
    return nominal_hz;
}

void timer_start(TimerData *timer)
{
    if (timer)
        timer->start.int64 = read_ticks();
}

void timer_stop(TimerData *timer)
{
    if (timer)
        timer->stop.int64 = read_ticks();
}

uint64_t timer_printCycles(const TimerData *timer)
{
    if (!timer || timer->stop.int64 < timer->start.int64)
        return 0;
    return timer->stop.int64 - timer->start.int64;
}

double timer_print(const TimerData *timer)
{
    return (double)timer_printCycles(timer) / (double)timer_getCycleClock();
}

uint64_t timer_getCpuClockCurrent(int cpu)
{
    return freq_getCpuClockCurrent(cpu) * 1000;
}
