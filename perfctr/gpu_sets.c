#include "perfctr/gpu_sets.h"

#include "common/log.h"

#include <stdlib.h>

static void introduce(const struct gpu_session *session, bool verbose)
{
    for (size_t i = 0; i < session->numbers.count; i++) {
        const struct gpu_identity *gpu = &session->columns[i].identity;
        int number = session->numbers.items[i];

        if (verbose || gpu->index != number)
            log_info("GPU %d is number %d of nvidia-smi: %s %s", number, gpu->index, gpu->name,
                     gpu->uuid);
        if (gpu->is_partitioned)
            log_info("GPU %d is in MIG mode, and its values are those of all instances", number);
    }
    VECTOR_FOR_EACH(group, &session->groups)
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

int gpu_sets_open(struct gpu_sets *gpus, const struct options *options,
                  const struct search_paths *paths, struct error *err)
{
    if (!options->gpu_group_count)
        return 0;

    int rc = check_groups(options, paths, err);
    if (!rc)
        rc = gpu_session_open(&options->gpus, getenv(GPU_VISIBLE_VARIABLE), paths, &gpus->session,
                              err);
    for (size_t i = 0; !rc && i < options->gpu_group_count; i++)
        rc = gpu_session_add(gpus->session, options->gpu_groups[i], err);
    if (rc)
        return rc;
    introduce(gpus->session, options->verbosity > 0);
    return (gpus->stopwatch = gpu_stopwatch_new(gpus->session)) ? 0 : error_no_memory(err);
}

void gpu_sets_warn(const struct gpu_sets *gpus, bool were_measured)
{
    if (!gpus->session)
        return;
    VECTOR_FOR_EACH(group, &gpus->session->groups)
        if (were_measured)
            gpu_stopwatch_warn(gpus->stopwatch, *group, (*group)->name);
        else
            log_warning("the GPU group %s was not measured: the run ended before its first "
                        "sample; pass a shorter -t",
                        (*group)->name);
}

/* Turns totals into rates, or back. */
static void scale_totals(const struct gpu_sets *gpus, const struct marker_results *results,
                         bool to_rates)
{
    VECTOR_FOR_EACH(region, &results->regions) {
        const struct metrics *events = &gpus->session->groups.items[region->set]->events;

        VECTOR_FOR_EACH(column, &region->columns)
            for (size_t i = 0; i < events->count; i++)
                if (gpu_counters[gpu_event_counter(events->items[i])].kind == GPU_TOTAL)
                    column->events[i] = to_rates ? column->events[i] / column->seconds
                                                 : column->events[i] * column->seconds;
    }
}

int gpu_sets_merge_regions(const struct gpu_sets *gpus, struct marker_results *all,
                           const struct marker_results *one, struct error *err)
{
    bool is_first = !all->regions.count; /* and so stays exact */
    const struct groups *groups = &gpus->session->groups;

    VECTOR_FOR_EACH(region, &one->regions)
        if ((size_t)region->set >= groups->count ||
            region->event_count != groups->items[region->set]->events.count)
            return error_set(err, EINVAL, "the region %.100s has other events than -W gives",
                             region->tag);
    if (!is_first) {
        scale_totals(gpus, all, true);
        scale_totals(gpus, one, true);
    }
    all->are_rates = true;

    int rc = marker_results_merge(all, one, err);
    if (!is_first)
        scale_totals(gpus, all, false);
    return rc;
}
