#include "exporters/clustercockpit.h"

#include "exporters/line_protocol.h"
#include "exporters/wire_text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Finest first. A metric goes out at one scope only, since the store does the adding up. */
static const struct level {
    const char *scope, *type;
} levels[] = { { "cpu", "hwthread" }, { "socket", "socket" }, { "node", "node" } };

bool clustercockpit_takes(const struct family *family)
{
    for (size_t i = 0; !family->is_counter && i < COUNT_OF(levels); i++)
        if (!strcmp(family->scope, levels[i].scope))
            return true;
    return false;
}

static const struct family *find_gauge(const struct layout *layout, const char *name,
                                       const struct level **level)
{
    for (*level = levels; *level < levels + COUNT_OF(levels); (*level)++) {
        VECTOR_FOR_EACH(each, &layout->families) {
            const struct family *family = *each;

            if (!family->is_counter && !strcmp(family->name, name) &&
                !strcmp(family->scope, (*level)->scope))
                return family;
        }
    }
    return NULL;
}

/* The label that is named after the scope, which the node does not have. */
static const char *id_of(const struct subject *subject)
{
    for (size_t i = 0; strcmp(subject->scope, "node") != 0 && i < subject->label_count; i++)
        if (!strcmp(subject->labels[i].key, subject->scope))
            return subject->labels[i].value;
    return "";
}

static size_t add_metric(struct buffer *out, const struct snapshot *whole,
                         const struct snapshot *snapshot, const char *cluster,
                         const struct sink_metric *metric)
{
    const struct series *series = snapshot->layout->series.items;
    const struct level *level;
    const struct family *family = find_gauge(snapshot->layout, metric->from, &level);
    size_t count = 0;

    if (!family)
        return 0;
    for (int i = family->first_series; i != SERIES_END; i = series[i].next_in_family) {
        double value = snapshot->values[i] * metric->scale;

        count += isfinite(value) != 0;
        if (!out || !isfinite(value))
            continue;
        buffer_add(out, metric->name);
        line_protocol_add_tag(out, &(struct label){ "cluster", cluster });
        line_protocol_add_tag(out, &(struct label){ "hostname", whole->hostname });
        line_protocol_add_tag(out, &(struct label){ "type", level->type });
        line_protocol_add_tag(out, &(struct label){ "type-id", id_of(series[i].subject) });
        buffer_add(out, " value=");
        wire_add_number(out, value);
        buffer_printf(out, " %" PRId64 "\n", whole->wall_ns / NS_PER_S);
    }
    return count;
}

size_t clustercockpit_render(const struct snapshot *snapshot, const struct sink_settings *settings,
                             struct buffer *out)
{
    size_t count = 0;

    if (out)
        buffer_truncate(out, 0);
    for (size_t i = 0; i < settings->metrics.count; i++) {
        SNAPSHOT_FOR_EACH_PART(part, snapshot)
            count +=
                add_metric(out, snapshot, part, settings->database, &settings->metrics.items[i]);
    }
    return count;
}
