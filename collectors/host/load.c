/* The load averages. */
#include "collectors/host/shapes.h"

static const struct collector_metric metrics[] = {
    { { "host", "load1", "Tasks that run, or wait for a CPU or a disk, averaged over 1 minute." } },
    { { "host", "load5", "The same load, averaged over 5 minutes." } },
    { { "host", "load15", "The same load, averaged over 15 minutes." } },
};

static int read_load(struct collection *self)
{
    static const struct host_column columns[] = { { 0, 0, 1 }, { 1, 1, 1 }, { 2, 2, 1 } };
    char *text;
    int rc = collection_read(self, &text, "/proc/loadavg");

    return rc ? rc : host_emit_columns(self, text, columns, COUNT_OF(columns), NULL);
}

const struct collector load_collector = { "load", metrics, COUNT_OF(metrics), .read = read_load };
