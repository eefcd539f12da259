#include "perfctr/results/results.h"

#include "groups/metrics/columns.h"
#include "groups/metrics/status.h"

#include <math.h>

static const struct error multiplexed = {
    EBUSY, "the counters were multiplexed, so each count is an estimate from part of the time",
    "ask for fewer events, or stop the profiler that holds a counter"
};
static const struct error no_clock = { ENOTSUP, "this machine does not tell its nominal clock" };
static const struct error no_quotient = { EDOM, "the formula divides by zero, as on an idle CPU" };

struct builder {
    const struct measurement *m;
    struct columns columns;
    struct warnings *warnings; /* or NULL */
    struct arena *arena;
    double *seconds; /* by column */
    struct error *err;
};

struct report_info results_info(struct machine *machine)
{
    const char *name = machine->identity.name, *type = machine->description->title;

    return (struct report_info){ *name ? name : type, type, machine_nominal_hz(machine) };
}

struct report_row results_runtime_row(const double *seconds)
{
    return (struct report_row){ "Runtime (RDTSC) [s]", "TSC", seconds, true };
}

const struct error *results_blame_formula(struct machine *machine, const struct metric *row,
                                          int cpu)
{
    unsigned variables = metric_variant_at(row, machine, cpu)->formula->variables;

    return variables & 1U << VAR_INVERSE_CLOCK && isnan(machine_nominal_hz(machine)) ? &no_clock
                                                                                     : &no_quotient;
}

static bool explain(const struct builder *b, const struct metric *row, int cpu, double value)
{
    struct status status = metric_status(row, b->columns.counts, cpu);
    const struct variant *variant = metric_variant_at(row, b->m->machine, cpu);
    const struct formula *formula = variant->formula;

    if (!isnan(value) && status.cut_off)
        return warnings_add(b->warnings, row, "cannot cover the whole run", status.cut_off);
    if (!isnan(value)) /* relayed counts are always scaled, and have a note of their own */
        return !status.multiplexed || relay_feeds(variant) ||
               warnings_add(b->warnings, row, "had to be scaled", &multiplexed);
    if (status.reason)
        return warnings_add(b->warnings, row, "cannot be shown", status.reason);
    if (formula->variables & 1U << VAR_TIME && !formula->inputs.count &&
        isnan(columns_seconds(&b->columns, cpu)))
        return true; /* nothing ran there, and the events' rows say why */
    return warnings_add(b->warnings, row, "cannot be shown",
                        results_blame_formula(b->m->machine, row, cpu));
}

static int fill_row(const struct builder *b, const struct metric *metric, struct report_row *row)
{
    const struct cpu_list *cpus = &b->m->cpus;
    double *values = arena_array(b->arena, cpus->count, sizeof *values);

    if (!values)
        return error_no_memory(b->err);
    *row = (struct report_row){ metric->name, metric->label, values };

    int rc = columns_evaluate(&b->columns, metric, values, b->err);
    for (size_t i = 0; !rc && b->warnings && i < cpus->count; i++)
        if (!explain(b, metric, cpus->cpus[i], values[i]))
            rc = error_no_memory(b->err);
    return rc;
}

static int fill_rows(const struct builder *b, const struct metrics *metrics, bool with_runtime,
                     struct report_rows *out)
{
    struct report_row *rows = arena_array(b->arena, metrics->count + 1, sizeof *rows);
    int rc = 0;

    if (!rows)
        return error_no_memory(b->err);
    *out = (struct report_rows){ rows };
    if (with_runtime)
        rows[out->count++] = results_runtime_row(b->seconds);
    for (size_t i = 0; !rc && i < metrics->count; i++)
        rc = fill_row(b, metrics->items[i], &rows[out->count++]);
    return rc;
}

int results_make(const struct measurement *m, struct set *set, bool warning, struct arena *arena,
                 struct report *report, struct error *err)
{
    const struct group *group = set->group;
    const struct builder b = { m,
                               { group, session_counts(set->session), m->cpus.cpus, m->cpus.count },
                               warning ? &set->warnings : NULL,
                               arena,
                               arena_array(arena, m->cpus.count, sizeof *b.seconds),
                               err };

    *report = (struct report){ .number = (int)(set - m->sets) + 1,
                               .name = group->name,
                               .cpus = m->cpus.cpus,
                               .column_count = m->cpus.count };
    if (!b.seconds)
        return error_no_memory(err);
    for (size_t i = 0; i < m->cpus.count; i++)
        b.seconds[i] = columns_seconds(&b.columns, m->cpus.cpus[i]);

    int rc = fill_rows(&b, &group->events, !group->metrics.count, &report->events);
    return rc ? rc : fill_rows(&b, &group->metrics, false, &report->metrics);
}
