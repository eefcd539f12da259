#include "perfctr/results/regions.h"

#include "groups/metrics/status.h"
#include "groups/metrics/totals.h"
#include "perfctr/results/results.h"

#include <math.h>

/* The file does not say why. The library knows, and has given its own advice. */
static const struct error not_counted = { EBUSY, "the command got no count in the region" };
static const struct error no_reader = {
    EAGAIN, "no thread read this shared counter in the region, or its count was withheld",
    "if none was withheld, run the region on the first listed CPU of each socket too"
};
static const struct error no_row = { ENOTSUP, "it needs a HIDDEN event, which regions do not keep",
                                     "give the event a row in the group's file" };

struct builder {
    struct measurement *m;
    struct set *set;
    struct totals totals;
    const double *seconds; /* by column */
};

static int take_columns(struct builder *b, const struct marker_region *region,
                        struct report *report, struct error *err)
{
    struct arena *arena = &b->m->arena;
    size_t count = region->columns.count;
    struct total *totals = arena_array(arena, count, sizeof *totals);
    int *cpus = arena_array(arena, count, sizeof *cpus);
    double *seconds = arena_array(arena, count, sizeof *seconds);
    double *calls = arena_array(arena, count, sizeof *calls);

    if (!totals || !cpus || !seconds || !calls)
        return error_no_memory(err);
    b->totals = (struct totals){ b->set->group, b->m->machine, totals, count };
    b->seconds = seconds;
    report->cpus = cpus;
    report->column_count = count;
    report->region = (struct report_region){ region->tag, seconds, calls };
    for (size_t i = 0; i < count; i++) {
        const struct marker_column *column = &region->columns.items[i];
        int rc = totals_check(&b->totals, column->cpu, region->event_count, err);

        if (rc)
            return rc;
        totals[i] = (struct total){ column->cpu, column->seconds, column->events };
        cpus[i] = column->cpu;
        seconds[i] = column->seconds;
        calls[i] = (double)column->calls;
    }
    return 0;
}

static const struct error *why_unknown(const struct builder *b, const struct metric *row,
                                       size_t column)
{
    int cpu = b->totals.columns[column].cpu;
    const struct error *obstacle = metric_obstacle(row, b->set->plan, cpu);

    if (obstacle)
        return obstacle;

    const struct metric *event = row->label ? row : totals_unknown_event(&b->totals, row, column);
    if (event)
        return event->shared ? &no_reader : &not_counted;
    return totals_lack_row(&b->totals, row, column)
               ? &no_row
               : results_blame_formula(b->m->machine, row, cpu);
}

static bool fill_row(const struct builder *b, const struct metrics *list, size_t index,
                     struct report_row *row)
{
    const struct metric *metric = list->items[index];
    double *values = arena_array(&b->m->arena, b->totals.count, sizeof *values);

    *row = (struct report_row){ metric->name, metric->label, values };
    for (size_t i = 0; values && i < b->totals.count; i++) {
        values[i] = metric->label ? b->totals.columns[i].events[index]
                                  : totals_evaluate(&b->totals, metric, i);
        if (isnan(values[i]) &&
            !warnings_add(&b->set->warnings, metric, "cannot be shown", why_unknown(b, metric, i)))
            return false;
    }
    return values != NULL;
}

static bool fill_rows(const struct builder *b, const struct metrics *list, bool with_runtime,
                      struct report_rows *out)
{
    struct report_row *rows = arena_array(&b->m->arena, list->count + 1, sizeof *rows);

    if (!rows)
        return false;
    *out = (struct report_rows){ rows };
    if (with_runtime)
        rows[out->count++] = results_runtime_row(b->seconds);
    for (size_t i = 0; i < list->count; i++)
        if (!fill_row(b, list, i, &rows[out->count++]))
            return false;
    return true;
}

int region_report(struct measurement *m, const struct marker_region *region, struct report *report,
                  struct error *err)
{
    if ((size_t)region->set >= m->set_count)
        return error_set(err, EINVAL, "no -g gives its group, number %ld", region->set + 1L);

    struct builder b = { m, &m->sets[region->set] };
    const struct group *group = b.set->group;

    *report = (struct report){ .number = region->set + 1, .name = group->name };

    int rc = take_columns(&b, region, report, err);
    if (rc)
        return rc;
    b.set->had_turn = true;
    return fill_rows(&b, &group->events, !group->metrics.count, &report->events) &&
                   fill_rows(&b, &group->metrics, false, &report->metrics)
               ? 0
               : error_no_memory(err);
}
