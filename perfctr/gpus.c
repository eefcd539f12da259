#include "perfctr/gpus.h"

#include "common/log.h"

#include <stdlib.h>

static void introduce(const struct gpu_meter *meter, bool verbose)
{
    for (size_t i = 0; i < meter->numbers.count; i++) {
        const struct gpu_identity *gpu = &meter->columns[i].identity;
        int number = meter->numbers.items[i];

        if (verbose || gpu->index != number)
            log_info("GPU %d is number %d of nvidia-smi: %s %s", number, gpu->index, gpu->name,
                     gpu->uuid);
        if (gpu->is_partitioned)
            log_info("GPU %d is in MIG mode, and its values are those of all instances", number);
    }
    VECTOR_FOR_EACH(group, &meter->groups)
        VECTOR_FOR_EACH(note, &(*group)->notes)
            log_info("%s: %s", (*group)->name, *note);
}

/* Before the driver is loaded, so that a mistake shows on a login node too. */
static int check_groups(const struct options *options, const struct search_paths *paths,
                        struct error *err)
{
    struct arena arena = { 0 };
    const struct catalogue catalogue = gpu_catalogue(&arena, paths);
    struct group *group;
    int rc = 0;

    for (size_t i = 0; !rc && i < options->gpu_group_count; i++)
        rc = gpu_group_lookup(&catalogue, options->gpu_groups[i], &group, err);
    arena_free(&arena);
    return rc;
}

int gpus_open(struct gpus *gpus, const struct options *options, const struct search_paths *paths,
              struct error *err)
{
    if (!options->gpu_group_count)
        return 0;

    int rc = check_groups(options, paths, err);
    if (!rc)
        rc = gpu_meter_open(&options->gpus, getenv(GPU_VISIBLE_VARIABLE), paths, &gpus->meter, err);
    for (size_t i = 0; !rc && i < options->gpu_group_count; i++)
        rc = gpu_meter_add(gpus->meter, options->gpu_groups[i], err);
    if (rc)
        return rc;
    introduce(gpus->meter, options->verbosity > 0);
    return (gpus->span = gpu_span_new(gpus->meter)) ? 0 : error_no_memory(err);
}

void gpus_close(struct gpus *gpus)
{
    gpu_meter_close(gpus->meter);
}

size_t gpus_set_count(const struct gpus *gpus)
{
    return gpus->meter ? gpus->meter->groups.count : 0;
}

void gpus_start(struct gpus *gpus)
{
    if (gpus->span)
        gpu_span_start(gpus->span);
}

void gpus_end_interval(struct gpus *gpus)
{
    if (gpus->span)
        gpu_span_lap(gpus->span);
    gpus->had_sample = true;
}

void gpus_stop(struct gpus *gpus)
{
    if (gpus->span)
        gpu_span_stop(gpus->span);
    gpus->had_sample = true;
}

bool gpus_last_interval(const struct gpus *gpus, size_t set, struct arena *arena,
                        struct marker_region *out)
{
    const struct gpu_numbers *numbers = &gpus->meter->numbers;
    const struct group *group = gpus->meter->groups.items[set];

    *out = (struct marker_region){ NULL, (int)set, group->events.count };
    for (size_t i = 0; i < numbers->count; i++) {
        const struct gpu_tally *tally = &gpus->span->last[i];
        struct marker_column column = { numbers->items[i], 1, tally->seconds,
                                        arena_array(arena, group->events.count, sizeof(double)) };

        if (!column.events || !VECTOR_ADD(arena, &out->columns, column))
            return false;
        gpu_tally_events(tally, group, column.events);
    }
    return true;
}

static int check_region(const struct gpus *gpus, const struct marker_region *region,
                        struct error *err)
{
    if ((size_t)region->set < gpus_set_count(gpus) &&
        region->event_count == gpus->meter->groups.items[region->set]->events.count)
        return 0;
    return error_set(err, EINVAL, "the region %.100s has other events than -W gives", region->tag);
}

void gpus_warn(const struct gpus *gpus)
{
    if (!gpus->meter)
        return;
    VECTOR_FOR_EACH(group, &gpus->meter->groups)
        if (gpus->had_sample)
            gpu_span_warn(gpus->span, *group, (*group)->name);
        else
            log_warning("the GPU group %s was not measured: the run ended before its first "
                        "sample; pass a shorter -t",
                        (*group)->name);
}

/* Turns totals into rates, or back. */
static void scale_totals(const struct gpus *gpus, const struct marker_results *results,
                         bool to_rates)
{
    VECTOR_FOR_EACH(region, &results->regions) {
        const struct metrics *events = &gpus->meter->groups.items[region->set]->events;

        VECTOR_FOR_EACH(column, &region->columns)
            for (size_t i = 0; i < events->count; i++)
                if (gpu_counters[gpu_event_counter(events->items[i])].kind == GPU_TOTAL)
                    column->events[i] = to_rates ? column->events[i] / column->seconds
                                                 : column->events[i] * column->seconds;
    }
}

static int weigh_by_time(const void *unused, int set, size_t event)
{
    (void)unused, (void)set;
    return (int)event;
}

int gpus_merge_regions(const struct gpus *gpus, struct marker_results *all,
                       const struct marker_results *one, struct error *err)
{
    bool is_first = !all->regions.count; /* and so stays exact */
    int rc = 0;

    VECTOR_FOR_EACH(region, &one->regions)
        if ((rc = check_region(gpus, region, err)))
            return rc;
    if (!is_first) {
        scale_totals(gpus, all, true);
        scale_totals(gpus, one, true);
    }
    all->shares = (struct marker_shares){ weigh_by_time };
    VECTOR_FOR_EACH(region, &one->regions)
        VECTOR_FOR_EACH(column, &region->columns)
            if (!rc)
                rc = marker_results_add(all, region->tag, region->set, column, region->event_count,
                                        err);
    if (!is_first)
        scale_totals(gpus, all, false);
    return rc;
}
