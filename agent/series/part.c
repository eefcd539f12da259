#include "agent/series/part.h"

#include <string.h>

/* It has no padding, so it compares as bytes. Each label follows it: its key's address, and then
 * its value with the NUL. */
struct series_key {
    const char *scope, *name, *help;
    struct running_totals *totals;
    uint32_t is_counter, label_count;
};

static void drop_layout(struct part_builder *part)
{
    snapshot_pool_free(&part->pool);
    layout_release(part->layout);
    part->layout = NULL;
}

/* The keys of the last rotation stay for as long as the new ones agree with them. */
static void add_to_keys(struct part_builder *part, const void *bytes, size_t length)
{
    struct buffer *keys = &part->keys;

    if (keys->failed)
        return;
    if (part->key_bytes + length > keys->length ||
        memcmp(keys->data + part->key_bytes, bytes, length) != 0) {
        drop_layout(part);
        buffer_truncate(keys, part->key_bytes);
        buffer_append(keys, bytes, length);
    }
    part->key_bytes += length;
}

void part_emit_total(struct part_builder *part, struct family family, const struct labels *labels,
                     struct running_totals *totals, double amount)
{
    const struct series_key key = {
        family.scope,           family.name, family.help, totals, family.is_counter || totals,
        (uint32_t)labels->count
    };

    add_to_keys(part, &key, sizeof key);
    for (size_t i = 0; i < labels->count; i++) {
        add_to_keys(part, (const void *)&labels->items[i].key, sizeof(char *));
        add_to_keys(part, labels->items[i].value, strlen(labels->items[i].value) + 1);
    }
    buffer_append(&part->values, &amount, sizeof amount);
}

void part_emit(struct part_builder *part, struct family family, const struct labels *labels,
               double value)
{
    part_emit_total(part, family, labels, NULL, value);
}

/* Moves the cursor to the next key. Of two series that are named alike, the first is shown. */
static bool declare(struct layout *layout, const char **cursor, struct running_total *place)
{
    struct series_key key;
    struct labels labels = { 0 };

    memcpy(&key, *cursor, sizeof key);
    for (*cursor += sizeof key; labels.count < key.label_count; *cursor += strlen(*cursor) + 1) {
        struct label *label = &labels.items[labels.count++];

        memcpy((void *)&label->key, *cursor, sizeof(char *));
        label->value = *cursor += sizeof(char *);
    }

    const struct family family = { key.scope, key.name, key.help, key.is_counter };
    place->series = layout_add(layout, &family, labels.items, labels.count);
    place->value = key.totals ? running_totals_find(key.totals, &family, &labels) : NULL;
    return place->series != -ENOMEM && (place->value || !key.totals);
}

static void make_layout(struct part_builder *part, size_t count)
{
    const char *cursor = part->keys.data;

    if (!(part->layout = layout_new(part->config->labels.items, part->config->labels.count)))
        return;
    part->places = arena_array(&part->layout->arena, count, sizeof *part->places);
    for (size_t i = 0; part->layout && i < count; i++)
        if (!part->places || !declare(part->layout, &cursor, &part->places[i]))
            drop_layout(part);
}

static void fill(const struct part_builder *part, size_t count, struct snapshot *snapshot)
{
    for (size_t i = 0; i < count; i++) {
        const struct running_total *place = &part->places[i];
        double value;

        memcpy(&value, part->values.data + i * sizeof value, sizeof value);
        if (place->series >= 0 && place->value)
            total_add(place, value, snapshot);
        else if (place->series >= 0)
            snapshot->values[place->series] = value;
    }
}

void part_finish(struct part_builder *part, struct snapshot *whole)
{
    bool failed = part->keys.failed || part->values.failed;
    size_t count = failed ? 0 : part->values.length / sizeof(double);

    if (failed || part->key_bytes != part->keys.length)
        drop_layout(part);
    buffer_truncate(&part->keys, failed ? 0 : part->key_bytes);
    if (count && !part->layout)
        make_layout(part, count);

    struct snapshot *snapshot =
        whole && part->layout ? snapshot_pool_take(&part->pool, part->layout) : NULL;
    if (snapshot) {
        fill(part, count, snapshot);
        snapshot_attach(whole, snapshot);
    }
    buffer_truncate(&part->values, 0);
    part->key_bytes = 0;
}

void part_close(struct part_builder *part)
{
    drop_layout(part);
    buffer_free(&part->keys);
    buffer_free(&part->values);
}
