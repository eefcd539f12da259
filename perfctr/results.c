#include "perfctr/results.h"

#include "groups/status.h"

#include <math.h>

static const struct error multiplexed = {
    EBUSY, "the counters were multiplexed, so each count is an estimate from part of the time",
    "ask for fewer events, or stop the profiler that holds a counter"
};
static const struct error no_clock = { ENOTSUP, "this machine does not tell its nominal clock" };
static const struct error no_quotient = { EDOM, "the formula divides by zero, as on an idle CPU" };

struct builder {
    const struct measurement *m;
    const struct group *group;
    const struct counts *counts;
    struct remarks *remarks; /* or NULL */
    struct arena *arena;
    double *seconds; /* by column */
    struct error *err;
};

struct report_info results_info(struct machine *machine)
{
    const char *name = machine->identity.name, *type = machine->description->title;

    return (struct report_info){ *name ? name : type, type, machine_nominal_hz(machine) };
}

/* How long an event was switched on at a CPU, or 0. A split group has some counters in several
 * bundles, which were all on at once, so their times do not add up. */
static double event_seconds(const struct builder *b, const struct metric *event, int cpu)
{
    const struct variant *variant = metric_variant_at(event, b->m->machine, cpu);
    int site = variant->term_count ? variant->terms->counter->unit->site_of[cpu] : -1;
    double seconds = 0;

    if (site >= 0)
        VECTOR_FOR_EACH(source, &variant->terms->sources)
            seconds = fmax(seconds, counts_at(b->counts, source->bundle, site)->on_seconds);
    return seconds;
}

/* CPUs start and stop one after another, so each column has its own runtime. */
static double column_seconds(const struct builder *b, int cpu)
{
    double of_shared = NAN;

    VECTOR_FOR_EACH(event, &b->group->events) {
        double seconds = event_seconds(b, *event, cpu);

        if (seconds > 0 && (*event)->per_cpu)
            return seconds;
        if (seconds > 0 && isnan(of_shared))
            of_shared = seconds;
    }
    return of_shared;
}

static bool is_plain_count(const struct metric *row, const struct variant *variant)
{
    return row->label && variant->term_count == 1 && variant->terms->counter->encoding.scale == 1;
}

/* An event is taken over its own time, which leaves a count that was not multiplexed exact. */
static double evaluate(const struct builder *b, const struct metric *row, size_t column)
{
    struct machine *machine = b->m->machine;
    int cpu = b->m->cpus.cpus[column];
    double variables[VARIABLE_COUNT];

    machine_variables(machine, row->label ? event_seconds(b, row, cpu) : b->seconds[column],
                      variables);

    double value = metric_evaluate(row, b->counts, &(struct scope){ &cpu, 1 }, variables);
    return is_plain_count(row, metric_variant_at(row, machine, cpu)) ? round(value) : value;
}

static bool explain(const struct builder *b, const struct metric *row, int cpu, double value)
{
    struct status status = metric_status(row, b->counts, cpu);
    const struct formula *formula = metric_variant_at(row, b->m->machine, cpu)->formula;

    if (!isnan(value))
        return !status.multiplexed ||
               remarks_add(b->remarks, row, "had to be scaled", &multiplexed);
    if (status.reason)
        return remarks_add(b->remarks, row, "cannot be shown", status.reason);
    if (formula->variables & 1U << VAR_TIME && !formula->inputs.count &&
        isnan(column_seconds(b, cpu)))
        return true; /* nothing ran there, and the events' rows say why */

    bool lacks_clock =
        formula->variables & 1U << VAR_INVERSE_CLOCK && isnan(machine_nominal_hz(b->m->machine));
    return remarks_add(b->remarks, row, "cannot be shown", lacks_clock ? &no_clock : &no_quotient);
}

/* As in LIKWID, what is shared stands under the first listed CPU that shares it, and 0 under the
 * others, so that a row's sum is the node's total. What is unknown stays so in every column. */
static int keep_leaders(const struct builder *b, enum domain domain, double *values)
{
    const struct cpu_list *cpus = &b->m->cpus;
    const struct topology *topology;
    struct cpuset led = { 0 };
    int rc = machine_topology(b->m->machine, &topology, b->err);

    for (size_t i = 0; !rc && i < cpus->count; i++) {
        int index = topology->places[cpus->cpus[i]].index[domain];

        if (cpuset_has(&led, index) && !isnan(values[i]))
            values[i] = 0;
        cpuset_add(&led, index);
    }
    return rc;
}

static int fill_row(const struct builder *b, const struct metric *metric, struct report_row *row)
{
    const struct cpu_list *cpus = &b->m->cpus;
    double *values = arena_array(b->arena, cpus->count, sizeof *values);

    if (!values)
        return error_no_memory(b->err);
    *row = (struct report_row){ metric->name, metric->label, values };
    for (size_t i = 0; i < cpus->count; i++) {
        values[i] = evaluate(b, metric, i);
        if (b->remarks && !explain(b, metric, cpus->cpus[i], values[i]))
            return error_no_memory(b->err);
    }
    return metric->shared && !metric->per_cpu ? keep_leaders(b, metric->domain, values) : 0;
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
        rows[out->count++] = (struct report_row){ "Runtime (RDTSC) [s]", "TSC", b->seconds, true };
    for (size_t i = 0; !rc && i < metrics->count; i++)
        rc = fill_row(b, metrics->items[i], &rows[out->count++]);
    return rc;
}

int results_make(const struct measurement *m, struct set *set, bool remark, struct arena *arena,
                 struct report *report, struct error *err)
{
    const struct group *group = set->group;
    const struct builder b = { m,
                               group,
                               session_counts(set->session),
                               remark ? &set->remarks : NULL,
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
        b.seconds[i] = column_seconds(&b, m->cpus.cpus[i]);

    int rc = fill_rows(&b, &group->events, !group->metrics.count, &report->events);
    return rc ? rc : fill_rows(&b, &group->metrics, false, &report->metrics);
}
