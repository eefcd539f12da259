#include "exporters/line_protocol.h"

#include "exporters/wire_text.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

/* A newline has no escape, and servers disagree about that of a backslash. */
static const char *escape_tag(char c)
{
    if (c == '\\' || c < ' ' || c == 0x7f)
        return "_";
    return c == ',' ? "\\," : c == '=' ? "\\=" : c == ' ' ? "\\ " : NULL;
}

void line_protocol_add_tag(struct buffer *out, const struct label *tag)
{
    if (!*tag->value) /* InfluxDB would refuse the line */
        return;
    buffer_add_char(out, ',');
    buffer_add(out, tag->key);
    buffer_add_char(out, '=');
    wire_add_text(out, tag->value, escape_tag);
}

/* The labels are sorted, and the host's name goes in at its place among them. */
static void add_tags(struct buffer *out, const struct subject *subject, const char *hostname)
{
    const struct label host = { "hostname", hostname };
    size_t i = 0;

    for (; i < subject->label_count && strcmp(subject->labels[i].key, host.key) < 0; i++)
        line_protocol_add_tag(out, &subject->labels[i]);
    line_protocol_add_tag(out, &host);
    for (; i < subject->label_count; i++)
        line_protocol_add_tag(out, &subject->labels[i]);
}

/* The first series with a value, from this one on in its subject. */
static int next_known(const struct snapshot *snapshot, int index)
{
    while (index != SERIES_END && !isfinite(snapshot->values[index]))
        index = snapshot->layout->series.items[index].next_in_subject;
    return index;
}

static void add_point(struct buffer *out, const struct snapshot *whole,
                      const struct snapshot *snapshot, const struct subject *subject)
{
    const struct series *series = snapshot->layout->series.items;
    int first = next_known(snapshot, subject->first_series);

    if (first == SERIES_END)
        return;
    buffer_add(out, "hpmon_");
    buffer_add(out, subject->scope);
    add_tags(out, subject, whole->hostname);
    for (int i = first; i != SERIES_END; i = next_known(snapshot, series[i].next_in_subject)) {
        buffer_add_char(out, i == first ? ' ' : ',');
        buffer_add(out, series[i].family->name);
        buffer_add_char(out, '=');
        wire_add_number(out, snapshot->values[i]); /* a float, since it has no suffix */
    }
    buffer_printf(out, " %" PRId64 "\n", whole->wall_ns);
}

int line_protocol_render(const struct snapshot *snapshot, struct buffer *out)
{
    buffer_truncate(out, 0);
    SNAPSHOT_FOR_EACH_PART(part, snapshot) {
        VECTOR_FOR_EACH(subject, &part->layout->subjects)
            add_point(out, snapshot, part, *subject);
    }
    return out->failed ? -ENOMEM : 0;
}

size_t line_protocol_count(const struct snapshot *snapshot)
{
    size_t count = 0;

    SNAPSHOT_FOR_EACH_PART(part, snapshot) {
        VECTOR_FOR_EACH(subject, &part->layout->subjects)
            count += next_known(part, (*subject)->first_series) != SERIES_END;
    }
    return count;
}
