#include "groups/gpu/span.h"

#include "common/log.h"
#include "groups/metrics/contexts.h"

#include <math.h>
#include <string.h>

/* A value stands for the whole time only if it was known for this much of it. */
static const double least_share = 0.95;

static int64_t now_ns(void)
{
    return linux_os.monotonic_ns(&linux_os);
}

struct gpu_span *gpu_span_new(struct gpu_meter *meter)
{
    struct arena *arena = &meter->span_arena;
    struct gpu_span *span = ARENA_NEW(arena, struct gpu_span);
    size_t count = meter->numbers.count;

    if (!span)
        return NULL;
    *span = (struct gpu_span){ meter, arena_array(arena, count, sizeof *span->last),
                               arena_array(arena, count, sizeof *span->total),
                               .mark = meter->span_count++,
                               .intervals = arena_array(arena, count, sizeof *span->intervals) };
    return span->last && span->total && span->intervals ? span : NULL;
}

static int set_mark(struct gpu_span *span, bool running)
{
    span->meter->running_spans += (size_t)running - (size_t)span->running;
    span->running = running;
    span->asked_ns = now_ns();

    int failed = gpu_meter_mark(span->meter, span->mark, span->intervals);
    span->answered_ns = now_ns();
    return failed;
}

int gpu_span_start(struct gpu_span *span)
{
    return set_mark(span, true);
}

/* A GPU that did not answer at the start has an older mark, or set it late. */
static struct gpu_tally tally_of(const struct gpu_span *before, const struct gpu_span *after,
                                 size_t column)
{
    const struct gpu_interval *interval = &after->intervals[column];
    int64_t ns = interval->end_ns - interval->begin_ns;

    if (interval->begin_ns < before->asked_ns || interval->begin_ns > before->answered_ns) {
        double seconds = ns_to_seconds(after->asked_ns - before->answered_ns);

        return (struct gpu_tally){ seconds, .failed_seconds = seconds };
    }
    return (struct gpu_tally){ ns_to_seconds(ns),
                               ns < GPU_SHORTEST_AVERAGE_NS ? ns_to_seconds(ns) : 0, 0,
                               interval->amounts };
}

static void add_tally(struct gpu_tally *sum, const struct gpu_tally *part)
{
    sum->seconds += part->seconds;
    sum->brief_seconds += part->brief_seconds;
    sum->failed_seconds += part->failed_seconds;
    for (size_t i = 0; i < GPU_COUNTER_COUNT; i++) {
        sum->amounts.sums[i] += part->amounts.sums[i];
        sum->amounts.known_seconds[i] += part->amounts.known_seconds[i];
    }
}

static int end_interval(struct gpu_span *span, bool goes_on)
{
    const struct gpu_span before = *span;
    int failed = set_mark(span, goes_on);

    for (size_t i = 0; i < span->meter->numbers.count; i++) {
        span->last[i] = tally_of(&before, span, i);
        add_tally(&span->total[i], &span->last[i]);
    }
    return failed;
}

int gpu_span_lap(struct gpu_span *span)
{
    return end_interval(span, true);
}

int gpu_span_stop(struct gpu_span *span)
{
    return end_interval(span, false);
}

void gpu_span_reset(struct gpu_span *span)
{
    memset(span->total, 0, span->meter->numbers.count * sizeof *span->total);
}

/* Gauges and energy are renewed no faster than the averages, so in a brief interval they tell of
 * what came before it. */
static bool is_too_brief(const struct gpu_tally *tally)
{
    return tally->brief_seconds > (1 - least_share) * tally->seconds;
}

/* The sums' rounding must not make a fraction of a constant, such as the memory's size. */
static double mean_of(double sum, double seconds)
{
    double mean = sum / seconds, whole = round(mean);

    return fabs(mean - whole) <= 1e-13 * fabs(mean) ? whole : mean;
}

double gpu_tally_value(const struct gpu_tally *tally, enum gpu_counter counter)
{
    double sum = tally->amounts.sums[counter], known = tally->amounts.known_seconds[counter];

    if (known <= 0 || known < least_share * tally->seconds || is_too_brief(tally))
        return NAN;
    return gpu_counters[counter].kind == GPU_TOTAL
               ? count_scale((struct event_count){ sum, known }, tally->seconds)
               : mean_of(sum, known);
}

void gpu_tally_events(const struct gpu_tally *tally, const struct group *group, double *events)
{
    VECTOR_FOR_EACH(event, &group->events)
        *events++ = gpu_tally_value(tally, gpu_event_counter(*event));
}

static const char *why_unknown(const struct gpu_column *column, const struct gpu_tally *tally,
                               enum gpu_counter counter)
{
    if (tally->failed_seconds > 0 && column->failure.code)
        return column->failure.message;
    if (is_too_brief(tally))
        return "NVML cannot resolve less than 100 ms at a time; measure something longer";
    if (tally->amounts.known_seconds[counter] > 0)
        return "it was read for only part of the time";
    if (gpu_counters[counter].kind == GPU_AVERAGE && !column->identity.has_averages)
        return "it has no GPM, which came with Hopper";
    return "its driver does not give that";
}

/* "A, B cannot be shown (reason)", for each reason of one GPU. */
static void describe_gaps(const struct gpu_span *span, const struct group *group, size_t column,
                          struct buffer *out)
{
    const struct gpu_tally *tally = &span->total[column];
    gpu_counter_set left = gpu_group_counters(group);

    while (left) {
        const char *reason = NULL;
        gpu_counter_set others = 0;

        for (enum gpu_counter i = 0; i < GPU_COUNTER_COUNT; i++) {
            if (!(left & GPU_COUNTER_BIT(i)) || !isnan(gpu_tally_value(tally, i)))
                continue;

            const char *own = why_unknown(&span->meter->columns[column], tally, i);
            if (reason && strcmp(own, reason) != 0) {
                others |= GPU_COUNTER_BIT(i);
                continue;
            }
            buffer_printf(out, "%s%s",
                          reason        ? ", "
                          : out->length ? "; "
                                        : "",
                          gpu_counters[i].name);
            reason = own;
        }
        if (reason)
            buffer_printf(out, " cannot be shown: %s", reason);
        left = others;
    }
}

/* GPUs with the same gaps share a line. A signal handler may call it. */
bool gpu_span_warn(const struct gpu_span *span, const struct group *group, const char *subject)
{
    const struct gpu_numbers *numbers = &span->meter->numbers;
    struct arena scratch = { .mapped = true };
    struct buffer gaps[GPU_LIMIT], list = { .arena = &scratch };
    bool any = false;

    for (size_t i = 0; i < numbers->count; i++) {
        gaps[i] = (struct buffer){ .arena = &scratch };
        describe_gaps(span, group, i, &gaps[i]);
    }
    for (size_t i = 0; i < numbers->count; i++) {
        for (size_t j = i + 1; gaps[i].length && j < numbers->count; j++)
            if (!strcmp(buffer_text(&gaps[i]), buffer_text(&gaps[j]))) {
                buffer_printf(&list, ",%d", numbers->items[j]);
                buffer_truncate(&gaps[j], 0);
            }
        if (gaps[i].length)
            log_warning("%.200s: GPU %d%s: %s", subject, numbers->items[i], buffer_text(&list),
                        buffer_text(&gaps[i]));
        any |= gaps[i].length > 0;
        buffer_truncate(&list, 0);
    }
    arena_free(&scratch);
    return any;
}
