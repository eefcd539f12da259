/* Written straight into the buffer: a tree of a large node's values would take megabytes. */
#include "exporters/http/page_data.h"

#include "exporters/format/wire_text.h"

#include <math.h>

enum { FORMAT = 1 };

static const char *escape_json(char c)
{
    if (c == '"')
        return "\\\"";
    if (c == '\\')
        return "\\\\";
    return c == '\n' ? "\\n" : c == '\t' ? "\\t" : c < ' ' ? "\\ufffd" : NULL;
}

/* Starts an item or a member, with a comma unless it is the first. */
static void begin(struct buffer *out, const char *text)
{
    const char *last = out->length ? &out->data[out->length - 1] : "[";

    if (*last != '[' && *last != '{' && *last != ':')
        buffer_add_char(out, ',');
    buffer_add(out, text);
}

static void add_string(struct buffer *out, const char *text)
{
    begin(out, "\"");
    wire_add_text(out, text ? text : "", escape_json);
    buffer_add_char(out, '"');
}

static void add_text(struct buffer *out, const char *key, const char *text)
{
    add_string(out, key);
    buffer_add_char(out, ':');
    add_string(out, text);
}

/* `key` is the member's start, or "" in an array. */
static void add_number(struct buffer *out, const char *key, double value)
{
    begin(out, key);
    if (isfinite(value))
        wire_add_number(out, value);
    else
        buffer_add(out, "null");
}

static void add_own_labels(struct buffer *out, const struct layout *layout,
                           const struct subject *subject)
{
    begin(out, "\"labels\":{");
    for (size_t i = 0; i < subject->label_count; i++)
        if (!layout_is_site_label(layout, &subject->labels[i]))
            add_text(out, subject->labels[i].key, subject->labels[i].value);
    buffer_add_char(out, '}');
}

static void add_node(struct buffer *out, const struct snapshot *snapshot)
{
    const struct layout *layout = snapshot->layout;

    add_number(out, "\"format\":", FORMAT);
    add_text(out, "version", HPMON_VERSION);
    add_text(out, "hostname", snapshot->hostname);
    add_text(out, "processor", layout->overview.processor);
    add_number(out, "\"time\":", ns_to_seconds(snapshot->wall_ns));
    add_number(out, "\"interval\":", ns_to_seconds(layout->overview.interval_ns));
    add_number(out, "\"slices\":", layout->overview.slice_count);
    begin(out, "\"labels\":{");
    for (size_t i = 0; i < layout->site_label_count; i++)
        add_text(out, layout->site_labels[i].key, layout->site_labels[i].value);
    buffer_add_char(out, '}');
}

static void add_cpus(struct buffer *out, const struct snapshot *snapshot)
{
    begin(out, "\"cpus\":[");
    VECTOR_FOR_EACH(at, &snapshot->layout->overview.cpus) {
        begin(out, "");
        buffer_printf(out, "{\"cpu\":%d,\"core\":%d,\"core_index\":%d,\"numa\":%d,\"socket\":%d",
                      at->cpu, at->core, at->core_index, at->numa, at->socket);
        buffer_add(out, cpuset_has(&snapshot->lent_cpus, at->cpu) ? ",\"lent\":true}" : "}");
    }
    buffer_add_char(out, ']');
}

static void add_groups(struct buffer *out, const struct snapshot *snapshot)
{
    const struct overview *overview = &snapshot->layout->overview;

    begin(out, "\"groups\":[");
    for (size_t i = 0; i < overview->groups.count; i++) {
        const struct overview_group *group = &overview->groups.items[i];

        begin(out, "{");
        add_text(out, "name", group->name);
        add_text(out, "summary", group->summary);
        add_text(out, "state", snapshot->notes[i].state);
        add_text(out, "reason", snapshot->notes[i].reason.message);
        add_text(out, "remedy", snapshot->notes[i].reason.remedy);
        begin(out, "\"slices\":[");
        for (int slice = 0; slice < overview->slice_count; slice++)
            if (group->slices >> slice & 1)
                add_number(out, "", slice);
        buffer_add(out, "]}");
    }
    buffer_add_char(out, ']');
}

static void add_name(struct buffer *out, const struct family *family)
{
    add_text(out, "scope", family->scope);
    add_text(out, "name", family->name);
}

static void add_family(struct buffer *out, const struct snapshot *snapshot,
                       const struct family *family)
{
    const struct series *series = snapshot->layout->series.items;

    begin(out, "{");
    add_name(out, family);
    add_text(out, "help", family->help);
    add_text(out, "type", family->is_counter ? "counter" : "gauge");
    begin(out, "\"series\":[");
    for (int i = family->first_series; i != SERIES_END; i = series[i].next_in_family) {
        if (!isfinite(snapshot->values[i]))
            continue;
        begin(out, "{");
        add_own_labels(out, snapshot->layout, series[i].subject);
        add_number(out, "\"value\":", snapshot->values[i]);
        buffer_add_char(out, '}');
    }
    buffer_add(out, "]}");
}

static void add_history(struct buffer *out, const struct snapshot *snapshot)
{
    const struct layout *layout = snapshot->layout;
    const struct history *history = &snapshot->history;

    begin(out, "\"history\":{\"times\":[");
    for (size_t i = 0; i < history->count; i++)
        add_number(out, "", ns_to_seconds(history->wall_ns[i]));
    buffer_add(out, "],\"trends\":[");
    for (size_t trend = 0; trend < layout->overview.trends.count; trend++) {
        const struct series *series = &layout->series.items[layout->overview.trends.items[trend]];

        begin(out, "{");
        add_name(out, series->family);
        add_own_labels(out, layout, series->subject);
        begin(out, "\"values\":[");
        for (size_t i = 0; i < history->count; i++)
            add_number(out, "", history->values[trend][i]);
        buffer_add(out, "]}");
    }
    buffer_add(out, "]}");
}

int page_data_render(const struct snapshot *snapshot, struct buffer *out)
{
    buffer_truncate(out, 0);
    begin(out, "{");
    add_node(out, snapshot);
    add_cpus(out, snapshot);
    add_groups(out, snapshot);
    add_history(out, snapshot);
    begin(out, "\"families\":[");
    SNAPSHOT_FOR_EACH_PART(part, snapshot) {
        VECTOR_FOR_EACH(family, &part->layout->families)
            add_family(out, part, *family);
    }
    buffer_add(out, "]}\n");
    return out->failed ? -ENOMEM : 0;
}
