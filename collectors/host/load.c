/* The load averages. */
#include "collectors/host/collector.h"

#include <math.h>

static const struct host_metric metrics[] = {
    { { "host", "load1", "Tasks that run, or wait for a CPU or a disk, averaged over 1 minute." } },
    { { "host", "load5", "The same load, averaged over 5 minutes." } },
    { { "host", "load15", "The same load, averaged over 15 minutes." } },
};

static int read_load(struct host_probe *probe)
{
    char *text;
    int rc = host_probe_read(probe, &text, "/proc/loadavg");

    for (size_t i = 0; !rc && i < COUNT_OF(metrics); i++) {
        double load = host_next_number(&text);

        if (isnan(load))
            return -EINVAL;
        host_emit(probe, i, NULL, load);
    }
    return rc;
}

const struct host_collector load_collector = { "load", metrics, COUNT_OF(metrics),
                                               .read = read_load };
