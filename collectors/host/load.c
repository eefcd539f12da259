/* The load averages. */
#include "collectors/collector.h"

#include <math.h>

static const struct collector_metric metrics[] = {
    { { "host", "load1", "Tasks that run, or wait for a CPU or a disk, averaged over 1 minute." } },
    { { "host", "load5", "The same load, averaged over 5 minutes." } },
    { { "host", "load15", "The same load, averaged over 15 minutes." } },
};

static int read_load(struct collection *self)
{
    char *text;
    int rc = collection_read(self, &text, "/proc/loadavg");

    for (size_t i = 0; !rc && i < COUNT_OF(metrics); i++) {
        double load = host_next_number(&text);

        if (isnan(load))
            return -EINVAL;
        collection_emit(self, i, NULL, load);
    }
    return rc;
}

const struct collector load_collector = { "load", metrics, COUNT_OF(metrics), .read = read_load };
