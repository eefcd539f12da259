#include "groups/gpu/stopwatch.h"

#include "common/log.h"
#include "groups/metrics/contexts.h"

#include <math.h>
#include <string.h>

/* A value stands for the whole time only if it was known for this much of it. */
static const double least_share = 0.95;

struct gpu_stopwatch *gpu_stopwatch_new(struct gpu_session *session)
{
    struct arena *arena = &session->stopwatch_arena;
    struct gpu_stopwatch *stopwatch = ARENA_NEW(arena, struct gpu_stopwatch);
    size_t count = session->numbers.count;

    if (!stopwatch)
        return NULL;
    *stopwatch = (struct gpu_stopwatch){
        session, arena_array(arena, count, sizeof *stopwatch->last),
        arena_array(arena, count, sizeof *stopwatch->total), .mark = session->stopwatch_count++,
        .intervals = arena_array(arena, count, sizeof *stopwatch->intervals)
    };
    return stopwatch->last && stopwatch->total && stopwatch->intervals ? stopwatch : NULL;
}

static int set_mark(struct gpu_stopwatch *stopwatch, bool running)
{
    stopwatch->session->running_stopwatches += (size_t)running - (size_t)stopwatch->running;
    stopwatch->running = running;
    stopwatch->asked_ns = os_now_ns(&linux_os);

    int failed = gpu_session_mark(stopwatch->session, stopwatch->mark, stopwatch->intervals);
    stopwatch->answered_ns = os_now_ns(&linux_os);
    return failed;
}

int gpu_stopwatch_start(struct gpu_stopwatch *stopwatch)
{
    return set_mark(stopwatch, true);
}

/* A GPU that did not answer at the start has an older mark, or set it late. */
static struct gpu_counts counts_of(const struct gpu_stopwatch *before,
                                   const struct gpu_stopwatch *after, size_t column)
{
    const struct gpu_interval *interval = &after->intervals[column];
    int64_t ns = interval->end_ns - interval->begin_ns;

    if (interval->begin_ns < before->asked_ns || interval->begin_ns > before->answered_ns) {
        double seconds = ns_to_seconds(after->asked_ns - before->answered_ns);

        return (struct gpu_counts){ seconds, .failed_seconds = seconds };
    }
    return (struct gpu_counts){ ns_to_seconds(ns),
                                ns < GPU_SHORTEST_AVERAGE_NS ? ns_to_seconds(ns) : 0, 0,
                                interval->amounts };
}

static void add_counts(struct gpu_counts *sum, const struct gpu_counts *part)
{
    sum->seconds += part->seconds;
    sum->brief_seconds += part->brief_seconds;
    sum->failed_seconds += part->failed_seconds;
    for (size_t i = 0; i < GPU_COUNTER_COUNT; i++) {
        sum->amounts.sums[i] += part->amounts.sums[i];
        sum->amounts.known_seconds[i] += part->amounts.known_seconds[i];
    }
}

static int end_interval(struct gpu_stopwatch *stopwatch, bool goes_on)
{
    const struct gpu_stopwatch before = *stopwatch;
    int failed = set_mark(stopwatch, goes_on);

    for (size_t i = 0; i < stopwatch->session->numbers.count; i++) {
        stopwatch->last[i] = counts_of(&before, stopwatch, i);
        add_counts(&stopwatch->total[i], &stopwatch->last[i]);
    }
    return failed;
}

int gpu_stopwatch_lap(struct gpu_stopwatch *stopwatch)
{
    return end_interval(stopwatch, true);
}

int gpu_stopwatch_stop(struct gpu_stopwatch *stopwatch)
{
    return end_interval(stopwatch, false);
}

void gpu_stopwatch_reset(struct gpu_stopwatch *stopwatch)
{
    memset(stopwatch->total, 0, stopwatch->session->numbers.count * sizeof *stopwatch->total);
}

/* Gauges and energy are renewed no faster than the averages, so in a brief interval they tell of
 * what came before it. */
static bool is_too_brief(const struct gpu_counts *counts)
{
    return counts->brief_seconds > (1 - least_share) * counts->seconds;
}

/* The sums' rounding must not make a fraction of a constant, such as the memory's size. */
static double mean_of(double sum, double seconds)
{
    double mean = sum / seconds, whole = round(mean);

    return fabs(mean - whole) <= 1e-13 * fabs(mean) ? whole : mean;
}

double gpu_counts_value(const struct gpu_counts *counts, enum gpu_counter counter)
{
    double sum = counts->amounts.sums[counter], known = counts->amounts.known_seconds[counter];

    if (known <= 0 || known < least_share * counts->seconds || is_too_brief(counts))
        return NAN;
    return gpu_counters[counter].kind == GPU_TOTAL
               ? count_scale((struct event_count){ sum, known }, counts->seconds)
               : mean_of(sum, known);
}

void gpu_counts_events(const struct gpu_counts *counts, const struct group *group, double *events)
{
    VECTOR_FOR_EACH(event, &group->events)
        *events++ = gpu_counts_value(counts, gpu_event_counter(*event));
}

static const char *why_unknown(const struct gpu_column *column, const struct gpu_counts *counts,
                               enum gpu_counter counter)
{
    if (counts->failed_seconds > 0 && column->failure.code)
        return column->failure.message;
    if (is_too_brief(counts))
        return "NVML cannot resolve less than 100 ms at a time; measure something longer";
    if (counts->amounts.known_seconds[counter] > 0)
        return "the GPU was read for only part of the time";
    if (gpu_counters[counter].kind == GPU_AVERAGE && !column->identity.has_averages)
        return "the GPU has no GPM, which came with Hopper";
    return "its driver does not give that";
}

/* "A, B cannot be shown (reason)", for each reason of one GPU. */
static void describe_gaps(const struct gpu_stopwatch *stopwatch, const struct group *group,
                          size_t column, struct buffer *out)
{
    const struct gpu_counts *counts = &stopwatch->total[column];
    gpu_counter_set left = gpu_group_counters(group);

    while (left) {
        const char *reason = NULL;
        gpu_counter_set others = 0;

        for (enum gpu_counter i = 0; i < GPU_COUNTER_COUNT; i++) {
            if (!(left & GPU_COUNTER_BIT(i)) || !isnan(gpu_counts_value(counts, i)))
                continue;

            const char *own = why_unknown(&stopwatch->session->columns[column], counts, i);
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
bool gpu_stopwatch_warn(const struct gpu_stopwatch *stopwatch, const struct group *group,
                        const char *subject)
{
    const struct gpu_numbers *numbers = &stopwatch->session->numbers;
    struct arena scratch = { .mapped = true };
    struct buffer gaps[GPU_LIMIT], list = { .arena = &scratch };
    bool any = false;

    for (size_t i = 0; i < numbers->count; i++) {
        gaps[i] = (struct buffer){ .arena = &scratch };
        describe_gaps(stopwatch, group, i, &gaps[i]);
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
