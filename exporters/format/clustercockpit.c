#include "exporters/format/clustercockpit.h"

#include "common/text.h"
#include "exporters/format/line_protocol.h"
#include "exporters/format/wire_text.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ID_SIZE = 32 };

/* Finest first. A metric goes out at one scope only, since the store does the adding up. */
static const struct level {
    const char *scope, *prefix; /* the prefix is that of a metric's `from` */
    const char *type, *label;   /* the store's scope, and our label that tells its members apart */
} levels[] = {
    { "cpu", "", "hwthread", "cpu" },
    { "socket", "", "socket", "socket" },
    { "node", "", "node" },
    { "hwthread", "hwthread_", "hwthread", "cpu" },
    { "gpu", "gpu_", "accelerator", "gpu" },
    { "host", "host_", "node" },
};

/* The lines that are being made. */
struct cockpit_writer {
    const struct snapshot *whole;
    struct buffer *out; /* NULL: they are only counted */
    const char *cluster;
    char hostname[HOSTNAME_SIZE];
    size_t count;
};

struct gauge {
    const struct snapshot *part;
    const struct family *family; /* NULL: there is none */
    const struct level *level;
};

const char *clustercockpit_prefix(const struct family *family)
{
    for (size_t i = 0; !family->is_counter && i < COUNT_OF(levels); i++)
        if (!strcmp(family->scope, levels[i].scope))
            return levels[i].prefix;
    return NULL;
}

static struct gauge find_gauge(const struct snapshot *whole, const char *from)
{
    for (const struct level *level = levels; level < levels + COUNT_OF(levels); level++) {
        const char *name = text_after(from, level->prefix);

        if (!name)
            continue;
        SNAPSHOT_FOR_EACH_PART(part, whole) {
            VECTOR_FOR_EACH(family, &part->layout->families)
                if (!(*family)->is_counter && !strcmp((*family)->name, name) &&
                    !strcmp((*family)->scope, level->scope))
                    return (struct gauge){ part, *family, level };
        }
    }
    return (struct gauge){ 0 };
}

static const char *label_of(const struct subject *subject, const char *key)
{
    for (size_t i = 0; i < subject->label_count; i++)
        if (!strcmp(subject->labels[i].key, key))
            return subject->labels[i].value;
    return "";
}

/* A cluster's file names a GPU by its PCI address as NVML writes it, such as 00000000:A1:00.0. */
static void name_accelerator(const struct snapshot *whole, const char *gpu, char id[ID_SIZE])
{
    const struct gauge info = find_gauge(whole, "gpu_info");

    for (int i = info.family ? info.family->first_series : SERIES_END; i != SERIES_END;) {
        const struct series *series = &info.part->layout->series.items[i];
        char *rest;
        unsigned long domain = strtoul(label_of(series->subject, "device"), &rest, 16);

        if (*rest == ':' && !strcmp(label_of(series->subject, "gpu"), gpu))
            snprintf(id, ID_SIZE, "%08lX%s", domain, rest);
        i = series->next_in_family;
    }
    for (; *id; id++)
        *id = (char)toupper((unsigned char)*id);
}

static void add_line(struct cockpit_writer *writer, const struct sink_metric *metric,
                     const char *type, const char *id, double value)
{
    struct buffer *out = writer->out;

    if (!isfinite(value * metric->scale))
        return;
    writer->count++;
    if (!out)
        return;
    buffer_add(out, metric->name);
    line_protocol_add_tag(out, &(struct label){ "cluster", writer->cluster });
    line_protocol_add_tag(out, &(struct label){ "hostname", writer->hostname });
    line_protocol_add_tag(out, &(struct label){ "type", type });
    line_protocol_add_tag(out, &(struct label){ "type-id", id });
    buffer_add(out, " value=");
    wire_add_number(out, value * metric->scale);
    buffer_printf(out, " %" PRId64 "\n", writer->whole->wall_ns / NS_PER_S);
}

static void add_gauge(struct cockpit_writer *writer, const struct sink_metric *metric)
{
    const struct gauge gauge = find_gauge(writer->whole, metric->from);

    if (!gauge.family)
        return;

    const struct level *level = gauge.level;
    const struct series *series = gauge.part->layout->series.items;
    for (int i = gauge.family->first_series; i != SERIES_END; i = series[i].next_in_family) {
        const char *id = level->label ? label_of(series[i].subject, level->label) : "";
        char address[ID_SIZE] = "";

        if (!strcmp(level->scope, "gpu")) {
            name_accelerator(writer->whole, id, address);
            id = address;
        }
        if (*id || !level->label)
            add_line(writer, metric, level->type, id, gauge.part->values[i]);
    }
}

static double host_value(const struct snapshot *whole, const char *from)
{
    const struct gauge gauge = find_gauge(whole, from);

    return gauge.family ? gauge.part->values[gauge.family->first_series] : (double)NAN;
}

/* As cc-metric-collector defines it, so that a site's thresholds keep their meaning. */
static double used_memory(const struct snapshot *whole)
{
    return host_value(whole, "host_memory_size_bytes") -
           host_value(whole, "host_memory_free_bytes") -
           host_value(whole, "host_memory_buffers_bytes") -
           host_value(whole, "host_memory_cached_bytes");
}

/* A job's data is looked up by the batch system's names for its nodes, which have no domain. */
static void name_host(struct cockpit_writer *writer, const char *setting)
{
    bool is_full = setting && !strcasecmp(setting, "full");

    snprintf(writer->hostname, sizeof writer->hostname, "%s",
             setting && !is_full ? setting : writer->whole->hostname);
    if (!setting)
        *strchrnul(writer->hostname, '.') = '\0';
}

size_t clustercockpit_render(const struct snapshot *snapshot, const struct sink_settings *settings,
                             struct buffer *out)
{
    struct cockpit_writer writer = { snapshot, out, settings->database };

    name_host(&writer, settings->hostname);
    VECTOR_FOR_EACH(metric, &settings->metrics) {
        if (!strcmp(metric->from, CLUSTERCOCKPIT_USED_MEMORY))
            add_line(&writer, metric, "node", "", used_memory(snapshot));
        else
            add_gauge(&writer, metric);
    }
    return writer.count;
}
