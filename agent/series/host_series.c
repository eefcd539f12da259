/* The host collectors' series. They are an annex, whose layout is made anew when one of them emits
 * other series than before. */
#include "agent/series/series.h"

#include <math.h>
#include <string.h>

static const struct family success = {
    "collector", "success", "1 if the host collector read its source in time for the last rotation."
};
static const struct family duration = { "collector", "duration_seconds",
                                        "How long the host collector's last reading took." };

/* What is laid out for one collector. */
struct part {
    bool is_shown;
    struct buffer keys;
    int success, duration;
    VECTOR(int) samples; /* their series, or a negative number; in the layout's arena */
};

struct host_series {
    const struct config *config;
    struct layout *layout; /* NULL: not made yet */
    struct part parts[HOST_MAX_COLLECTORS];
    struct snapshot_pool pool;
};

static void list_metric(const struct host_metric *metric)
{
    struct buffer labels = { 0 };

    for (size_t i = 0; i < HOST_MAX_LABELS && metric->labels[i]; i++)
        buffer_printf(&labels, "%s%s", i ? "," : "", metric->labels[i]);
    family_print(&metric->family, buffer_text(&labels));
    buffer_free(&labels);
}

void host_series_list(void)
{
    family_print(&success, "collector");
    family_print(&duration, "collector");
    for (size_t i = 0; i < host_collector_count; i++)
        for (size_t metric = 0; metric < host_collectors[i]->metric_count; metric++)
            list_metric(&host_collectors[i]->metrics[metric]);
}

struct host_series *host_series_declare(struct series_builder *b)
{
    struct host_series *series = builder_array(b, 1, sizeof *series);

    if (series)
        series->config = b->config;
    return series;
}

static void drop_layout(struct host_series *series)
{
    snapshot_pool_free(&series->pool);
    layout_release(series->layout);
    series->layout = NULL;
}

void host_series_close(struct host_series *series)
{
    if (!series)
        return;
    drop_layout(series);
    for (size_t i = 0; i < host_collector_count; i++)
        buffer_free(&series->parts[i].keys);
}

/* Of two devices that a driver names alike, the first is shown. */
static bool declare_part(struct layout *layout, const struct host_collector *collector,
                         struct part *part)
{
    const struct label name = { "collector", collector->name };
    const char *key = buffer_text(&part->keys), *end = key + part->keys.length;

    memset(&part->samples, 0, sizeof part->samples);
    part->success = layout_add(layout, &success, &name, 1);
    part->duration = layout_add(layout, &duration, &name, 1);
    while (key < end) {
        const struct host_metric *metric = &collector->metrics[(unsigned char)*key++];
        struct label labels[HOST_MAX_LABELS];
        size_t count = 0;

        for (; count < HOST_MAX_LABELS && metric->labels[count]; key += strlen(key) + 1, count++)
            labels[count] = (struct label){ metric->labels[count], key };

        int index = layout_add(layout, &metric->family, labels, count);
        if (index == -ENOMEM || !VECTOR_ADD(&layout->arena, &part->samples, index))
            return false;
    }
    return part->success >= 0 && part->duration >= 0 && !part->keys.failed;
}

/* After a failure there is no layout, and the next rotation tries again. */
static void make_layout(struct host_series *series)
{
    series->layout = layout_new(series->config->labels.items, series->config->labels.count);
    for (size_t i = 0; series->layout && i < host_collector_count; i++)
        if (series->parts[i].is_shown &&
            !declare_part(series->layout, host_collectors[i], &series->parts[i]))
            drop_layout(series);
}

/* Returns whether the part has changed. Without a reading, its series keep their places. */
static bool follow(struct part *part, const struct collector_health *health)
{
    bool was_shown = part->is_shown;
    const struct buffer *keys = health->samples ? &health->samples->keys : &part->keys;

    part->is_shown = health->state != COLLECTOR_OFF && health->state != COLLECTOR_ABSENT;
    if (!part->keys.failed && keys->length == part->keys.length &&
        !memcmp(buffer_text(keys), buffer_text(&part->keys), keys->length))
        return part->is_shown != was_shown;
    buffer_truncate(&part->keys, 0);
    buffer_append(&part->keys, keys->data, keys->length);
    return true;
}

size_t host_series_lay_out(struct host_series *series, const struct host_watch *watch)
{
    bool is_any_shown = false;

    for (size_t i = 0; i < host_collector_count; i++) {
        if (follow(&series->parts[i], &watch->health[i]))
            drop_layout(series);
        is_any_shown |= series->parts[i].is_shown;
    }
    if (!series->layout && is_any_shown)
        make_layout(series);
    return series->layout ? series->layout->series.count : 0;
}

static void fill_part(const struct part *part, const struct collector_health *health,
                      double *values)
{
    values[part->success] = health->state == COLLECTOR_OK;
    values[part->duration] = health->seconds;
    for (size_t i = 0; i < part->samples.count; i++) {
        double value = NAN;

        if (health->samples)
            memcpy(&value, health->samples->values.data + i * sizeof value, sizeof value);
        if (part->samples.items[i] >= 0)
            values[part->samples.items[i]] = value;
    }
}

void host_series_fill(struct host_series *series, const struct window *window,
                      struct snapshot *snapshot)
{
    if (!host_series_lay_out(series, window->host_watch))
        return;

    struct snapshot *annex = snapshot_pool_take(&series->pool, series->layout);
    for (size_t i = 0; annex && i < host_collector_count; i++)
        if (series->parts[i].is_shown)
            fill_part(&series->parts[i], &window->host_watch->health[i], annex->values);
    snapshot_attach(snapshot, ANNEX_HOST, annex);
}
