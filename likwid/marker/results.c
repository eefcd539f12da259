#include "likwid/marker/results.h"

#include "common/log.h"
#include "likwid/marker/common.h"

#include <math.h>

static int add_record(struct marker_results *results, const struct marker_thread *thread,
                      const struct record *record, struct error *err)
{
    struct region *region = record->region;
    const struct marker_set *set = &thread->run->sets.items[region->set];
    const struct region_sums *totals = record->totals;
    size_t count = set->plan.group->events.count;
    double seconds = ns_to_seconds(quick_clock_ns(totals->ticks));
    const struct marker_column column = {
        thread->cpu,
        totals->calls,
        seconds,
        set->events,
        .added_seconds = ns_to_seconds(quick_clock_ns(totals->added_ticks)),
        .shared_seconds = record->domains ? seconds : 0,
    };
    const struct region_counts seen = record_events(thread, record, totals, column.events, count);

    region->scaled |= seen.scaled;
    region->starved |= seen.starved;
    region->withheld = seen.withheld ? seen.withheld : region->withheld;
    region->left_open |= record->state == RECORD_RUNNING;
    return column.calls ? marker_results_add(results, region->tag, region->set, &column, count, err)
                        : 0;
}

static int add_thread(struct marker_results *results, const struct marker_thread *thread,
                      struct error *err)
{
    struct timespec used;

    if (thread->cpu >= 0 && !clock_gettime(thread->cpu_clock, &used))
        results->marked_cpu_seconds += ns_to_seconds(used.tv_sec * NS_PER_S + used.tv_nsec);
    VECTOR_FOR_EACH(record, &thread->records)
        if (add_record(results, thread, *record, err))
            return -err->code;
    return 0;
}

void results_keep(struct marker_thread *thread)
{
    struct error err;

    if (add_thread(&thread->run->ended, thread, &err))
        log_error("a thread's regions are lost: %s", error_text(&err));
}

static int gather(struct run *run, struct marker_results *results, struct error *err)
{
    int rc = marker_results_merge(results, &run->ended, err);

    VECTOR_FOR_EACH(region, &run->regions)
        (*region)->left_open = (*region)->written = false;
    for (struct marker_thread *thread = run->threads; !rc && thread; thread = thread->next) {
        slot_hold(thread->slot);
        rc = add_thread(results, thread, err);
        slot_release(thread->slot);
    }
    return rc;
}

static struct region *region_of(const struct run *run, const struct marker_region *result)
{
    return map_get(&run->sets.items[result->set].regions, result->tag);
}

/* Without qsort(), which allocates. The results' own index is of no use afterwards. */
static bool sort_by_first_use(const struct run *run, struct marker_results *results)
{
    struct marker_region *all = arena_array(&results->arena, run->regions.count, sizeof *all);
    size_t count = 0;

    if (!all)
        return false;
    VECTOR_FOR_EACH(result, &results->regions)
        all[region_of(run, result)->number] = *result;
    for (size_t i = 0; i < run->regions.count; i++)
        if (all[i].tag)
            results->regions.items[count++] = all[i];
    return true;
}

/* A shared event is 0 under a thread because another has it. If none has, it is unknown. */
static void void_unclaimed(const struct run *run, const struct region *region,
                           struct marker_column *column)
{
    const struct marker_set *set = &run->sets.items[region->set];
    const struct metrics *rows = &set->plan.group->events;

    for (enum domain domain = 0; set->shared_domains >> domain; domain++) {
        if (!(set->shared_domains >> domain & 1) ||
            shared_was_claimed(run, region, domain, column->cpu))
            continue;
        for (size_t i = 0; i < rows->count; i++)
            if (rows->items[i]->shared && rows->items[i]->domain == domain)
                column->events[i] = NAN;
    }
}

static int arrange(struct run *run, struct marker_results *results, struct error *err)
{
    if (!sort_by_first_use(run, results))
        return error_no_memory(err);
    marker_results_sort_columns(results, run->cpus.items, run->cpus.count);
    VECTOR_FOR_EACH(result, &results->regions) {
        struct region *region = region_of(run, result);

        region->written = true;
        VECTOR_FOR_EACH(column, &result->columns)
            void_unclaimed(run, region, column);
    }
    return 0;
}

int results_write(struct run *run, const struct marker_output *output)
{
    struct marker_results results = { .groups = run->groups, .arena.mapped = true };
    struct error err;
    int rc = gather(run, &results, &err);

    if (rc || (rc = arrange(run, &results, &err)) ||
        (rc = marker_write(output, &results, run->cpus.count, run->sets.count, &err)))
        log_error("%s", error_text(&err));
    arena_free(&results.arena);
    return rc;
}

static void warn(const struct run *run)
{
    const char *scaled = NULL, *starved = NULL;
    const struct region *withheld = NULL;

    VECTOR_FOR_EACH(item, &run->regions) {
        const struct region *region = *item;

        marker_warn_if_incomplete(region->tag, region->written, region->left_open);
        scaled = !scaled && region->scaled ? region->tag : scaled;
        starved = !starved && region->starved ? region->tag : starved;
        withheld = !withheld && region->withheld ? region : withheld;
    }
    if (withheld)
        log_warning("some counts are withheld, first in the region %.200s: %s", withheld->tag,
                    error_text(withheld->withheld));
    if (scaled)
        log_warning("counters took turns, first in the region %.200s, so some counts are estimates",
                    scaled);
    if (starved)
        log_warning("some counters hardly ran, first in the region %.200s, so their counts are "
                    "unknown; stop other profilers and monitors, or count fewer events",
                    starved);
}

void results_deliver(struct run *run)
{
    if (run->forked && !run->regions.count)
        return;
    if (!results_write(run, &run->output))
        warn(run);
}
