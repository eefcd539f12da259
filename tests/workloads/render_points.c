/* Renders made-up snapshots as InfluxDB's points, faster than an agent could meet their jobs.
 *
 *     render_points tags|fields [SITE_LABEL=VALUE]... < LINES
 *
 * A line "SCOPE NAME VALUE [LABEL=VALUE]..." is a series, and "@ HOSTNAME NANOSECONDS" ends a
 * snapshot. */
#include "common/text.h"
#include "exporters/format/line_protocol.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_LABELS = 1000, MAX_SERIES = 10000 };

static void require(bool condition)
{
    if (!condition)
        abort();
}

static struct label label_of(char *word)
{
    const char *key = strsep(&word, "=");

    require(word);
    return (struct label){ key, word };
}

static void add_series(struct layout *layout, char *line, double *values)
{
    struct label labels[MAX_LABELS];
    size_t count = 0;
    const char *scope = text_next_word(&line), *name = text_next_word(&line);
    double value = text_read_double(line, &line);

    for (char *word; count < MAX_LABELS && (word = text_next_word(&line));)
        labels[count++] = label_of(word);

    int index = layout_add(layout, &(struct family){ scope, name, "" }, labels, count);
    require(index >= 0 && index < MAX_SERIES);
    values[index] = value;
}

static void print(struct layout *layout, char *line, const double *values, bool job_tags)
{
    struct snapshot *snapshot = snapshot_new(layout);
    struct buffer out = { 0 };

    require(snapshot);
    snprintf(snapshot->hostname, sizeof snapshot->hostname, "%s", text_next_word(&line));
    snapshot->wall_ns = strtoll(line, NULL, 10);
    memcpy(snapshot->values, values, layout->series.count * sizeof *values);
    require(!line_protocol_render(snapshot, job_tags, &out));
    fputs(buffer_text(&out), stdout);
    buffer_free(&out);
    snapshot_release(snapshot);
}

int main(int argc, char **argv)
{
    static struct label site[MAX_LABELS];
    static double values[MAX_SERIES];
    struct layout *layout = NULL;
    char line[4096];

    require(argc >= 2 && argc < MAX_LABELS);
    for (int i = 2; i < argc; i++)
        site[i - 2] = label_of(argv[i]);
    while (fgets(line, sizeof line, stdin)) {
        layout = layout ? layout : layout_new(site, (size_t)argc - 2);
        require(layout);
        *strchrnul(line, '\n') = '\0';
        if (*line != '@') {
            add_series(layout, line, values);
            continue;
        }
        print(layout, line + 1, values, !strcmp(argv[1], "tags"));
        layout_release(layout);
        layout = NULL;
    }
    layout_release(layout);
    return 0;
}
