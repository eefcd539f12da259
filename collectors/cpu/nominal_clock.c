#include "collectors/cpu/nominal_clock.h"

#include <math.h>

/* A sample is good to some 50 ns, so these spans give four and seven digits. */
#define SHORTEST_SPAN_NS (NS_PER_MS / 2)
#define SETTLED_SPAN_NS (NS_PER_S / 2)

static double firmware_hz(const struct host *host)
{
    static const char cpu[] = "/sys/devices/system/cpu/cpu0";
    int64_t value = 0;

    if (!host_read_number(host, &value, "%s/acpi_cppc/nominal_freq", cpu) && value > 0)
        return (double)value * 1e6;
    if (!host_read_number(host, &value, "%s/cpufreq/cpuinfo_max_freq", cpu) && value > 0)
        return (double)value * 1e3;
    return NAN;
}

void nominal_clock_start(struct nominal_clock *clock, const struct host *host)
{
    *clock = (struct nominal_clock){ .host = host, .start = host->sample_ticks(host) };
    if (!clock->start.ticks) {
        clock->hz = firmware_hz(host);
        clock->settled = true;
    }
}

double nominal_clock_hz(struct nominal_clock *clock)
{
    const struct host *host = clock->host;

    if (clock->settled) /* and so a later suspend, which resets the counter, does no harm */
        return clock->hz;

    struct tick_sample now = host->sample_ticks(host);
    if (now.ns - clock->start.ns < SHORTEST_SPAN_NS) {
        host->wait(host, host->monotonic_ns(host) + SHORTEST_SPAN_NS, -1);
        now = host->sample_ticks(host);
    }
    clock->hz = (double)(now.ticks - clock->start.ticks) / ns_to_seconds(now.ns - clock->start.ns);
    clock->settled = now.ns - clock->start.ns >= SETTLED_SPAN_NS;
    return clock->hz;
}
