#include "common/c_locale.h"
#include "exporters/tables/marker_file.h"
#include "groups/metrics/columns.h"
#include "likwid/perfmon/state.h"

#include <likwid-regions.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

struct perfmon_region {
    char *tag;
    int set;
    struct columns columns;
    int *calls; /* by column */
};

static int copy_region(struct perfmon *state, const struct marker_region *from,
                       struct perfmon_region *to, struct error *err)
{
    struct arena *arena = &state->machine->arena;
    size_t count = from->columns.count, size = from->event_count * sizeof(double);
    struct column_events *events = arena_array(arena, count, sizeof *events);
    int *cpus = arena_array(arena, count, sizeof *cpus);

    *to = (struct perfmon_region){ arena_copy(arena, from->tag),
                                   from->set,
                                   { perfmon_group(from->set), state->machine, cpus, count,
                                     .events = events },
                                   arena_array(arena, count, sizeof *to->calls) };
    if (!to->columns.group)
        return error_set(err, EINVAL, "the region's event set %d has not been added", from->set);
    if (!events || !cpus || !to->tag || !to->calls)
        return error_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        const struct marker_column *column = &from->columns.items[i];
        double *values = arena_array(arena, 1, size);

        if (!values)
            return error_no_memory(err);
        cpus[i] = column->cpu;
        events[i] = (struct column_events){ column->seconds, memcpy(values, column->events, size) };
        to->calls[i] = (int)MIN(column->calls, INT_MAX);
    }
    return columns_check(&to->columns, from->event_count, err);
}

static int keep_results(struct perfmon *state, struct marker_results *results, struct error *err)
{
    struct arena *arena = &state->machine->arena;
    struct perfmon_region *regions =
        arena_array(arena, results->regions.count + 1, sizeof *regions);

    if (!regions)
        return error_no_memory(err);
    marker_results_sort_columns(results, state->cpus, state->cpu_count);
    VECTOR_FOR_EACH(region, &results->regions)
        if (copy_region(state, region, &regions[region - results->regions.items], err))
            return error_prefix(err, "the region %.100s", region->tag);
    state->regions = regions;
    state->region_count = results->regions.count;
    return 0;
}

static int read_regions(const char *path, struct error *err)
{
    struct marker_results results = { 0 };
    struct perfmon *state = perfmon_state();

    if (!state)
        return error_set(err, EINVAL, "call perfmon_init() first");
    if (!path)
        return error_set(err, EINVAL, "the file's name is NULL");

    int rc = marker_file_read(&results, path, err);
    if (!rc)
        rc = keep_results(state, &results, err);
    arena_free(&results.arena);
    return rc;
}

int perfmon_readMarkerFile(const char *filename)
{
    USE_C_LOCALE;
    struct error err;

    return read_regions(filename, &err) ? perfmon_complain(__func__, &err)
                                        : perfmon_getNumberOfRegions();
}

int perfmon_getNumberOfRegions(void)
{
    const struct perfmon *state = perfmon_state();

    return state ? (int)state->region_count : 0;
}

static const struct perfmon_region *region_at(int index)
{
    return index >= 0 && index < perfmon_getNumberOfRegions() ? &perfmon_state()->regions[index]
                                                              : NULL;
}

static const struct perfmon_region *region_with_thread(int index, int thread)
{
    const struct perfmon_region *region = region_at(index);

    return region && (size_t)thread < region->columns.count ? region : NULL;
}

char *perfmon_getTagOfRegion(int region)
{
    const struct perfmon_region *r = region_at(region);

    return r ? r->tag : NULL;
}

int perfmon_getGroupOfRegion(int region)
{
    const struct perfmon_region *r = region_at(region);

    return r ? r->set : -EINVAL;
}

int perfmon_getEventsOfRegion(int region)
{
    const struct perfmon_region *r = region_at(region);

    return r ? (int)r->columns.group->events.count : -EINVAL;
}

int perfmon_getMetricsOfRegion(int region)
{
    const struct perfmon_region *r = region_at(region);

    return r ? (int)r->columns.group->metrics.count : -EINVAL;
}

int perfmon_getThreadsOfRegion(int region)
{
    const struct perfmon_region *r = region_at(region);

    return r ? (int)r->columns.count : -EINVAL;
}

int perfmon_getCpulistOfRegion(int region, int count, int *cpulist)
{
    const struct perfmon_region *r = region_at(region);

    if (!r || count < 0 || !cpulist)
        return -EINVAL;
    count = MIN(count, (int)r->columns.count);
    for (int i = 0; i < count; i++)
        cpulist[i] = r->columns.cpus[i];
    return count;
}

int perfmon_getCountOfRegion(int region, int thread)
{
    const struct perfmon_region *r = region_with_thread(region, thread);

    return r ? r->calls[thread] : -EINVAL;
}

double perfmon_getTimeOfRegion(int region, int thread)
{
    const struct perfmon_region *r = region_with_thread(region, thread);

    return r ? r->columns.events[thread].seconds : NAN;
}

static double value_of(int region, enum row_kind kind, int number, int thread)
{
    const struct perfmon_region *r = region_with_thread(region, thread);
    const struct metric *row = r ? perfmon_row(r->columns.group, kind, number) : NULL;

    return row ? columns_value(&r->columns, row, (size_t)thread) : NAN;
}

double perfmon_getResultOfRegionThread(int region, int event, int thread)
{
    return value_of(region, EVENT_ROWS, event, thread);
}

double perfmon_getMetricOfRegionThread(int region, int metric, int thread)
{
    return value_of(region, METRIC_ROWS, metric, thread);
}
