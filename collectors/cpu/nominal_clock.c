#include "collectors/cpu/nominal_clock.h"

#include <math.h>

/* A sample is good to some 50 ns, so these spans give four and seven digits. */
#define SHORTEST_SPAN_NS (NS_PER_MS / 2)
#define SETTLED_SPAN_NS (NS_PER_S / 2)

static double firmware_hz(const struct system_ops *os)
{
    static const char cpu[] = "/sys/devices/system/cpu/cpu0";
    int64_t value = 0;

    if (!os_read_number(os, &value, "%s/acpi_cppc/nominal_freq", cpu) && value > 0)
        return (double)value * 1e6;
    if (!os_read_number(os, &value, "%s/cpufreq/cpuinfo_max_freq", cpu) && value > 0)
        return (double)value * 1e3;
    return NAN;
}

void nominal_clock_start(struct nominal_clock *clock, const struct system_ops *os)
{
    *clock = (struct nominal_clock){ .os = os, .start = os->sample_ticks(os) };
    if (!clock->start.ticks) {
        clock->hz = firmware_hz(os);
        clock->settled = true;
    }
}

double nominal_clock_hz(struct nominal_clock *clock)
{
    const struct system_ops *os = clock->os;

    if (clock->settled) /* and so a later suspend, which resets the counter, does no harm */
        return clock->hz;

    struct tick_sample now = os->sample_ticks(os);
    if (now.ns - clock->start.ns < SHORTEST_SPAN_NS) {
        os->wait(os, os_now_ns(os) + SHORTEST_SPAN_NS, -1);
        now = os->sample_ticks(os);
    }
    clock->hz = (double)(now.ticks - clock->start.ticks) / ns_to_seconds(now.ns - clock->start.ns);
    clock->settled = now.ns - clock->start.ns >= SETTLED_SPAN_NS;
    return clock->hz;
}
