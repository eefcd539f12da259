#include "groups/counting/relay_message.h"

#include <inttypes.h>
#include <string.h>

enum { VERSION = 1 };
#define LONGEST_NS (INT64_MAX / 4) /* so that a few times can be added */

bool relay_may_carry(const struct counter *counter)
{
    return counter->domain > DOMAIN_CORE;
}

const char *relay_key(struct arena *arena, const struct counter *counter, size_t pmu_instance)
{
    const struct pmu_instance *place = &counter->pmu_set->pmu_instances.items[pmu_instance];
    const uint64_t *config = counter->encoding.config;

    return arena_printf(arena, "%s/%" PRIx64 ",%" PRIx64 ",%" PRIx64 "/%d",
                        (counter->guest_of ? counter->guest_of : place->pmu)->name, config[0],
                        config[1], config[2], place->cpu);
}

void relay_write_window(struct buffer *out, const struct relay_window *window)
{
    buffer_printf(out, "relay %d %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 "\n", VERSION,
                  window->step_ns, window->id, window->age_ns, window->length_ns);
}

void relay_write_count(struct buffer *out, const char *key, const struct relay_count *count)
{
    buffer_printf(out, "%s %" PRIu64 " %" PRId64 "\n", key, count->count, count->counted_ns);
}

static bool next_number(char **line, uint64_t *value)
{
    const char *word = text_next_word(line);

    return word && text_to_u64(word, 10, value);
}

static bool next_time(char **line, int64_t *ns)
{
    uint64_t value;

    if (!next_number(line, &value) || value > LONGEST_NS)
        return false;
    *ns = (int64_t)value;
    return true;
}

static int refuse_line(const struct lines *lines, struct error *err)
{
    return error_set(err, EPROTO, "line %d of the agent's counts is malformed", lines->number);
}

static int read_window(struct lines *lines, struct relay_window *window, struct error *err)
{
    char *line = lines_next(lines);
    const char *name = line ? text_next_word(&line) : NULL;
    uint64_t version;

    if (!name || strcmp(name, "relay") != 0 || !next_number(&line, &version))
        return error_set(err, EPROTO, "the agent's answer holds no counts");
    if (version != VERSION) {
        error_record(err, EPROTO, "the agent's counts have format %" PRIu64 ", not %d", version,
                     VERSION);
        return error_remedy(err, "use the hpmon-perfctr that came with the agent");
    }
    if (!next_time(&line, &window->step_ns) || !next_time(&line, &window->id) ||
        !next_time(&line, &window->age_ns) || !next_time(&line, &window->length_ns) ||
        text_next_word(&line) || !window->step_ns)
        return refuse_line(lines, err);
    return 0;
}

static int read_counts(struct lines *lines, struct relay_message *message, struct error *err)
{
    for (char *line; (line = lines_next(lines));) {
        const char *key = text_next_word(&line);
        struct relay_count *count = ARENA_NEW(&message->arena, struct relay_count);

        if (!count)
            return error_no_memory(err);
        if (!key || !next_number(&line, &count->count) || !next_time(&line, &count->counted_ns) ||
            text_next_word(&line))
            return refuse_line(lines, err);
        if (!map_put(&message->counts, &message->arena, key, count))
            return error_no_memory(err);
    }
    return 0;
}

int relay_read(struct relay_message *message, const char *bytes, size_t length, struct error *err)
{
    struct lines lines;

    /* An agent that dies while it writes could leave half of a number. */
    if (!length || bytes[length - 1] != '\n')
        return error_set(err, EPROTO, "the agent's counts are cut off");

    int rc = lines_open(&lines, &message->arena, bytes, length, err);
    if (rc || (rc = read_window(&lines, &message->window, err)))
        return rc;
    return read_counts(&lines, message, err);
}
