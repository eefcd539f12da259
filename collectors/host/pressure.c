/* Pressure stalls, as in Documentation/accounting/psi.rst. */
#include "collectors/collector.h"

#include <math.h>
#include <string.h>

enum { SOME, FULL };

static const struct collector_metric metrics[] = {
    [SOME] = { { "pressure", "waiting_seconds_total",
                 "Time in which some task waited for the resource.", true },
               { "resource" } },
    [FULL] = { { "pressure", "stalled_seconds_total",
                 "Time in which all tasks that had work waited for the resource.", true },
               { "resource" } },
};

static const struct resource {
    const char *name;
    size_t lines;
} resources[] = { { "cpu", 1 } /* its "full" is undefined for a whole node */,
                  { "memory", 2 },
                  { "io", 2 } };

static int read_resource(struct collection *self, const struct resource *resource)
{
    static const char *const kinds[] = { [SOME] = "some ", [FULL] = "full " };
    char *text;
    int rc = collection_read(self, &text, "/proc/pressure/%s", resource->name);

    for (size_t kind = 0; !rc && kind < resource->lines && kind < COUNT_OF(kinds); kind++) {
        char *line = host_next_line(&text);
        char *total = line && strstr(line, kinds[kind]) == line ? strstr(line, "total=") : NULL;

        if (!total)
            return -EINVAL;
        total += strlen("total=");

        double microseconds = host_next_number(&total);
        if (isnan(microseconds))
            return -EINVAL;
        collection_emit(self, kind, LABELS(resource->name), microseconds / 1e6);
    }
    return rc;
}

static int read_pressure(struct collection *self)
{
    int rc = 0;

    for (size_t i = 0; !rc && i < COUNT_OF(resources); i++)
        rc = read_resource(self, &resources[i]);
    /* RHEL 8 has the files, but serves them only when booted with psi=1. */
    return rc == -EOPNOTSUPP ? -ENOENT : rc;
}

const struct collector pressure_collector = { "pressure", metrics, COUNT_OF(metrics),
                                              .read = read_pressure };
