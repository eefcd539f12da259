/* The file has a line "CPUS REGIONS SETS", a line "REGION:TAG-SET" for each region, and for each
 * column a line "REGION SET CPU CALLS SECONDS EVENTS VALUE...". In a file for the tool, a line
 * "thread-seconds ADDED SHARED SUMMED" comes before each of those. */
#include "groups/metrics/marker_file.h"

#include "common/c_locale.h"
#include "common/os/system_ops.h"
#include "common/text.h"
#include "groups/metrics/event_rows.h"

#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#define CPU_SECONDS "cpu-seconds "
#define THREAD_SECONDS "thread-seconds "

enum { MAX_FILE_MIB = 1024, MAX_EVENTS = 65536, ESCAPE_LENGTH = 4 };

/* The last is needed only where a tag itself reads like one of these. */
static const struct escape {
    const char *text;
    char character;
} escapes[] = { { "\\x0a", '\n' }, { "\\x0d", '\r' }, { "\\x5c", '\\' } };

static struct marker_region *add_region(struct marker_results *results, const char *key,
                                        struct marker_region region)
{
    struct arena *arena = &results->arena;
    size_t position = results->regions.count;

    if (!(region.tag = arena_copy(arena, region.tag)) ||
        !VECTOR_ADD(arena, &results->regions, region))
        return NULL;
    if (map_get_or_add(&results->positions, arena, key, &position, sizeof position))
        return &results->regions.items[position];
    results->regions.count--;
    return NULL;
}

/* Adds the region if it is new. NULL when memory runs out. */
static struct marker_region *find_region(struct marker_results *results, struct marker_region like)
{
    struct marker_region *region = NULL;
    struct arena scratch = { .mapped = results->arena.mapped };
    struct buffer key = LOCAL_BUFFER(256);

    key.arena = &scratch;
    buffer_printf(&key, "%d:%s", like.set, like.tag);
    if (!key.failed) {
        const size_t *position = map_get(&results->positions, key.data);

        region =
            position ? &results->regions.items[*position] : add_region(results, key.data, like);
    }
    arena_free(&scratch);
    return region;
}

static struct marker_column *find_column(struct marker_region *region, int cpu, struct arena *arena)
{
    VECTOR_FOR_EACH(column, &region->columns)
        if (column->cpu == cpu)
            return column;

    double *events = arena_array(arena, region->event_count + 1, sizeof *events);
    if (!events ||
        !VECTOR_ADD(arena, &region->columns, (struct marker_column){ cpu, .events = events }))
        return NULL;
    return &region->columns.items[region->columns.count - 1];
}

/* How the values of an event merge, where they do not simply add up. */
struct marker_rule {
    int whole;      /* of a share, as event_rows_whole() gives it; else -1 */
    bool is_shared; /* it counts a whole socket */
};

/* A file may have sets and events that the groups have not. */
static struct marker_rule rule_of(const struct marker_results *results,
                                  const struct marker_region *region, size_t event)
{
    const struct group *group =
        (size_t)region->set < results->groups.count ? results->groups.items[region->set] : NULL;

    if (!group || event >= group->events.count)
        return (struct marker_rule){ results->are_rates ? (int)event : -1 };

    int whole = event_rows_whole(group, event);
    return (struct marker_rule){ whole < (int)region->event_count ? whole : -1,
                                 group->events.items[event]->shared };
}

static double summed_seconds(const struct marker_column *column)
{
    return fmax(column->summed_seconds, column->seconds);
}

static double join_shares(const struct marker_column *a, const struct marker_column *b,
                          size_t event, size_t whole)
{
    double of_a = whole == event ? summed_seconds(a) : a->events[whole];
    double of_b = whole == event ? summed_seconds(b) : b->events[whole];

    if (of_a == 0 || of_b == 0)
        return (of_a == 0 ? b : a)->events[event];
    return (of_a * a->events[event] + of_b * b->events[event]) / (of_a + of_b);
}

/* The column's part of a shared event, when the joint time passes at its readers' rate. */
static double part_of_shared(const struct marker_column *column, size_t event, double stretch)
{
    if (column->shared_seconds == 0 || column->seconds == 0)
        return 0;
    return column->events[event] * (column->shared_seconds / column->seconds * stretch);
}

/* Shares first, while their wholes are still apart. */
static void add_events(const struct marker_results *results, const struct marker_region *region,
                       struct marker_column *sum, const struct marker_column *column,
                       double seconds)
{
    double read_seconds = sum->shared_seconds + column->shared_seconds;

    for (size_t i = 0; i < region->event_count; i++) {
        int whole = rule_of(results, region, i).whole;

        if (whole >= 0)
            sum->events[i] = join_shares(sum, column, i, (size_t)whole);
    }
    for (size_t i = 0; i < region->event_count; i++)
        if (read_seconds > 0 && rule_of(results, region, i).is_shared)
            sum->events[i] = part_of_shared(sum, i, seconds / read_seconds) +
                             part_of_shared(column, i, seconds / read_seconds);
        else if (rule_of(results, region, i).whole < 0)
            sum->events[i] += column->events[i];
}

int marker_results_add(struct marker_results *results, const char *tag, int set,
                       const struct marker_column *column, size_t event_count, struct error *err)
{
    struct marker_region *region =
        find_region(results, (struct marker_region){ tag, set, event_count });

    if (region && region->event_count != event_count)
        return error_set(err, EINVAL, "the region %.100s has %zu events here, and %zu elsewhere",
                         tag, event_count, region->event_count);

    struct marker_column *sum = region ? find_column(region, column->cpu, &results->arena) : NULL;
    if (!sum)
        return error_no_memory(err);
    if (__builtin_add_overflow(sum->calls, column->calls, &sum->calls))
        sum->calls = UINT64_MAX;
    sum->added_seconds += fmin(column->added_seconds, column->seconds);

    double seconds = fmin(fmax(fmax(sum->seconds, column->seconds), sum->added_seconds), DBL_MAX);
    add_events(results, region, sum, column, seconds);
    sum->shared_seconds += column->shared_seconds;
    sum->summed_seconds += summed_seconds(column);
    sum->seconds = seconds;
    return 0;
}

int marker_results_merge(struct marker_results *results, const struct marker_results *other,
                         struct error *err)
{
    results->marked_cpu_seconds += other->marked_cpu_seconds;
    VECTOR_FOR_EACH(region, &other->regions)
        VECTOR_FOR_EACH(column, &region->columns)
            if (marker_results_add(results, region->tag, region->set, column, region->event_count,
                                   err))
                return -err->code;
    return 0;
}

/* Moves the CPU's column to the position, if it stands there or later. */
static bool place_column(struct marker_region *region, size_t position, int cpu)
{
    struct marker_column *columns = region->columns.items;

    for (size_t i = position; i < region->columns.count; i++)
        if (columns[i].cpu == cpu) {
            const struct marker_column found = columns[i];

            columns[i] = columns[position];
            columns[position] = found;
            return true;
        }
    return false;
}

/* Without qsort(), which allocates. */
void marker_results_sort_columns(struct marker_results *results, const int *cpus, size_t count)
{
    VECTOR_FOR_EACH(region, &results->regions) {
        size_t placed = 0;

        for (size_t i = 0; i < count; i++)
            placed += place_column(region, placed, cpus[i]);
        for (int cpu = 0; placed < region->columns.count; cpu++)
            placed += place_column(region, placed, cpu);
    }
}

static const struct escape *escape_at(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(escapes); i++)
        if (text_after(text, escapes[i].text))
            return &escapes[i];
    return NULL;
}

static void format_tag(const char *tag, struct buffer *out)
{
    for (; *tag; tag++)
        if (*tag == '\n' || *tag == '\r' || escape_at(tag))
            buffer_printf(out, "\\x%02x", *tag);
        else
            buffer_add_char(out, *tag);
}

static void format_columns(const struct marker_region *region, size_t number, bool for_tool,
                           struct buffer *out)
{
    VECTOR_FOR_EACH(column, &region->columns) {
        if (for_tool)
            buffer_printf(out, THREAD_SECONDS "%.17g %.17g %.17g\n", column->added_seconds,
                          column->shared_seconds, column->summed_seconds);
        buffer_printf(out, "%zu %d %d %" PRIu64 " %.17g %zu", number, region->set, column->cpu,
                      column->calls, column->seconds, region->event_count);
        for (size_t i = 0; i < region->event_count; i++)
            buffer_printf(out, " %.17g", isnan(column->events[i]) ? NAN : column->events[i]);
        buffer_add_char(out, '\n');
    }
}

void marker_file_format(const struct marker_results *results, size_t cpu_count, size_t set_count,
                        struct buffer *out)
{
    USE_C_LOCALE;
    const struct marker_region *regions = results->regions.items;

    buffer_printf(out, "%zu %zu %zu\n", cpu_count, results->regions.count, set_count);
    for (size_t i = 0; i < results->regions.count; i++) {
        buffer_printf(out, "%zu:", i);
        format_tag(regions[i].tag, out);
        buffer_printf(out, "-%d\n", regions[i].set);
    }
    for (size_t i = 0; i < results->regions.count; i++)
        format_columns(&regions[i], i, results->for_tool, out);
    if (results->for_tool && results->marked_cpu_seconds > 0)
        buffer_printf(out, CPU_SECONDS "%.17g\n", results->marked_cpu_seconds);
}

struct marker_parser {
    struct marker_results *results;
    struct arena arena;
    struct lines lines;
    struct map tags; /* by the region's number, as written */
    VECTOR(double) values;
    struct marker_column next; /* what is known of the next column */
    struct error *err;
};

static bool take_count(char **cursor, uint64_t most, uint64_t *count)
{
    const char *word = text_next_word(cursor);

    return word && text_to_u64(word, 10, count) && *count <= most;
}

static bool take_number(char **cursor, double *number)
{
    char *word = text_next_word(cursor), *end = word;

    if (word)
        *number = text_read_double(word, &end);
    return end != word && !*end;
}

static bool take_seconds(char **cursor, double *seconds)
{
    return take_number(cursor, seconds) && isfinite(*seconds) && *seconds >= 0;
}

static int refuse(struct marker_parser *p, const char *form)
{
    return error_set(p->err, EINVAL, "the line should read \"%s\"", form);
}

static int parse_header(struct marker_parser *p, char *line)
{
    uint64_t count;

    for (int i = 0; i < 3; i++)
        if (!take_count(&line, INT_MAX, &count))
            return refuse(p, "CPUS REGIONS SETS");
    return 0;
}

static void unescape(char *text)
{
    char *to = text;

    while (*text) {
        const struct escape *escape = escape_at(text);

        *to++ = *(escape ? &escape->character : text);
        text += escape ? ESCAPE_LENGTH : 1;
    }
    *to = '\0';
}

static int parse_tag(struct marker_parser *p, char *line, char *colon)
{
    char *dash = strrchr(colon, '-');

    if (!dash || !text_is_digits(dash + 1))
        return refuse(p, "REGION:TAG-SET");
    *colon = *dash = '\0';
    unescape(colon + 1);
    return map_put(&p->tags, &p->arena, line, colon + 1) ? 0 : error_no_memory(p->err);
}

static int parse_values(struct marker_parser *p, char *line, uint64_t count)
{
    double value;

    for (p->values.count = 0; p->values.count < count && take_number(&line, &value);)
        if (!VECTOR_ADD(&p->arena, &p->values, value))
            return error_no_memory(p->err);
    if (p->values.count < count || text_next_word(&line))
        return error_set(p->err, EINVAL, "the line should end with %" PRIu64 " numbers", count);
    return 0;
}

static int parse_column(struct marker_parser *p, char *line)
{
    const char *number = text_next_word(&line), *tag = map_get(&p->tags, number);
    struct marker_column column = p->next;
    uint64_t set, cpu, count;

    p->next = (struct marker_column){ 0 };
    if (!take_count(&line, INT_MAX, &set) || !take_count(&line, MAX_CPUS - 1, &cpu) ||
        !take_count(&line, UINT64_MAX, &column.calls) || !take_seconds(&line, &column.seconds) ||
        !take_count(&line, MAX_EVENTS, &count))
        return refuse(p, "REGION SET CPU CALLS SECONDS EVENTS VALUE...");
    if (!tag)
        return error_set(p->err, EINVAL, "no earlier line names the region %.40s", number);

    int rc = parse_values(p, line, count);
    if (rc || !column.calls) /* LIKWID also lists the CPUs that never ran the region */
        return rc;
    column.cpu = (int)cpu;
    column.events = p->values.items;
    return marker_results_add(p->results, tag, (int)set, &column, p->values.count, p->err);
}

static int parse_cpu_seconds(struct marker_parser *p, char *rest)
{
    double seconds;

    if (!take_seconds(&rest, &seconds) || isinf(p->results->marked_cpu_seconds + seconds))
        return refuse(p, CPU_SECONDS "SECONDS");
    p->results->marked_cpu_seconds += seconds;
    return 0;
}

static int parse_thread_seconds(struct marker_parser *p, char *rest)
{
    return take_seconds(&rest, &p->next.added_seconds) &&
                   take_seconds(&rest, &p->next.shared_seconds) &&
                   take_seconds(&rest, &p->next.summed_seconds)
               ? 0
               : refuse(p, THREAD_SECONDS "ADDED SHARED SUMMED");
}

static int parse_line(struct marker_parser *p, char *line)
{
    char *after_number = line + strspn(line, "0123456789");

    if (text_after(line, CPU_SECONDS))
        return parse_cpu_seconds(p, line + strlen(CPU_SECONDS));
    if (text_after(line, THREAD_SECONDS))
        return parse_thread_seconds(p, line + strlen(THREAD_SECONDS));
    return *after_number == ':' ? parse_tag(p, line, after_number) : parse_column(p, line);
}

static int parse_lines(struct marker_parser *p)
{
    bool first = true;

    for (char *line; (line = lines_next(&p->lines));) {
        if (!*(line = text_trim(line)))
            continue;
        if (first ? parse_header(p, line) : parse_line(p, line))
            return error_prefix(p->err, "line %d", p->lines.number);
        first = false;
    }
    return first ? error_set(p->err, ENODATA, "the file is empty") : 0;
}

int marker_file_parse(struct marker_results *results, const char *name, const char *bytes,
                      size_t length, struct error *err)
{
    struct marker_parser p = { results, .err = err };
    int rc = lines_open(&p.lines, &p.arena, bytes, length, err);

    if (!rc)
        rc = parse_lines(&p);
    arena_free(&p.arena);
    return rc ? error_prefix(err, "%s", name) : 0;
}

int marker_file_read(struct marker_results *results, const char *path, struct error *err)
{
    struct buffer bytes = { 0 };
    int rc = linux_os.read_file(&linux_os, path, (size_t)MAX_FILE_MIB << 20, &bytes);

    if (rc == -EFBIG)
        error_record(err, EFBIG, "%.300s is longer than %d MiB", path, MAX_FILE_MIB);
    else if (rc)
        error_record(err, -rc, "cannot read %.300s: %s", path, strerror(-rc));
    else
        rc = marker_file_parse(results, path, buffer_text(&bytes), bytes.length, err);
    buffer_free(&bytes);
    return rc;
}
