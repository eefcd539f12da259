/* What there is to know of a set: its values, times and names. */
#include "groups/metrics/columns.h"
#include "likwid/nvmon/state.h"
#include "likwid/perfmon/state.h"

#include <likwid.h>
#include <math.h>

static const struct group *group_of(int id)
{
    return nvmon_set(id) ? nvmon_set(id)->group : NULL;
}

static double value_of(int id, enum row_kind kind, int number, int gpu, enum extent extent)
{
    const struct nvmon_set *set = nvmon_set(id);
    const struct metric *row = set ? perfmon_row(set->group, kind, number) : NULL;
    double events[MAX_SET_EVENTS];

    if (!row || (size_t)gpu >= set->stopwatch->session->numbers.count)
        return NAN;

    const struct gpu_counts *counts =
        &(extent == LAST_INTERVAL ? set->stopwatch->last : set->stopwatch->total)[gpu];
    gpu_counts_events(counts, set->group, events);

    const struct column_events column = { counts->seconds, events };
    return columns_value(&(struct columns){ set->group, NULL, &gpu, 1, .events = &column }, row, 0);
}

double nvmon_getResult(int set, int event, int gpu)
{
    return value_of(set, EVENT_ROWS, event, gpu, ALL_INTERVALS);
}

double nvmon_getLastResult(int set, int event, int gpu)
{
    return value_of(set, EVENT_ROWS, event, gpu, LAST_INTERVAL);
}

double nvmon_getMetric(int set, int metric, int gpu)
{
    return value_of(set, METRIC_ROWS, metric, gpu, ALL_INTERVALS);
}

double nvmon_getLastMetric(int set, int metric, int gpu)
{
    return value_of(set, METRIC_ROWS, metric, gpu, LAST_INTERVAL);
}

double nvmon_getTimeOfGroup(int set)
{
    return nvmon_set(set) ? nvmon_set(set)->stopwatch->total->seconds : -EINVAL;
}

double nvmon_getLastTimeOfGroup(int set)
{
    return nvmon_set(set) ? nvmon_set(set)->stopwatch->last->seconds : -EINVAL;
}

double nvmon_getTimeToLastReadOfGroup(int set)
{
    const struct nvmon_set *found = nvmon_set(set);

    return found ? found->stopwatch->total->seconds - found->seconds_at_start : -EINVAL;
}

int nvmon_getNumberOfGroups(void)
{
    return nvmon_state() ? (int)nvmon_state()->sets.count : -EINVAL;
}

int nvmon_getIdOfActiveGroup(void)
{
    return nvmon_state() ? nvmon_state()->active : -EINVAL;
}

int nvmon_getNumberOfGPUs(void)
{
    return nvmon_state() ? (int)nvmon_state()->session->numbers.count : -EINVAL;
}

int nvmon_getNumberOfEvents(int set)
{
    return perfmon_row_count(group_of(set), EVENT_ROWS);
}

int nvmon_getNumberOfMetrics(int set)
{
    return perfmon_row_count(group_of(set), METRIC_ROWS);
}

char *nvmon_getEventName(int set, int event)
{
    return perfmon_row_name(group_of(set), EVENT_ROWS, event);
}

char *nvmon_getCounterName(int set, int event)
{
    return perfmon_row_label(group_of(set), event);
}

char *nvmon_getMetricName(int set, int metric)
{
    return perfmon_row_name(group_of(set), METRIC_ROWS, metric);
}

char *nvmon_getGroupName(int set)
{
    return group_of(set) ? (char *)group_of(set)->name : NULL;
}

char *nvmon_getGroupInfoShort(int set)
{
    return group_of(set) ? perfmon_group_text(group_of(set), group_of(set)->summary) : NULL;
}

char *nvmon_getGroupInfoLong(int set)
{
    return group_of(set) ? perfmon_group_text(group_of(set), nvmon_set(set)->help) : NULL;
}
