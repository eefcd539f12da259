#include "groups/metrics/columns.h"

#include "groups/metrics/evaluate.h"

#include <math.h>

/* How long an event was switched on at a CPU, or 0. A split group has some counters in several
 * event groups, which were all on at once, so their times do not add up. */
static double event_seconds(const struct counts *counts, const struct metric *event, int cpu)
{
    const struct variant *variant = metric_variant_at(event, counts->plan->machine, cpu);
    int pmu_instance =
        variant->term_count ? variant->terms->counter->pmu_set->pmu_instance_of[cpu] : -1;
    double seconds = 0;

    if (pmu_instance >= 0)
        VECTOR_FOR_EACH(source, &variant->terms->sources)
            seconds =
                fmax(seconds, counts_at(counts, source->event_group, pmu_instance)->on_seconds);
    return seconds;
}

double columns_seconds(const struct columns *columns, int cpu)
{
    double of_shared = NAN;

    VECTOR_FOR_EACH(event, &columns->group->events) {
        double seconds = event_seconds(columns->counts, *event, cpu);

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
static double evaluate(const struct columns *columns, const struct metric *row, int cpu)
{
    const struct counts *counts = columns->counts;
    struct machine *machine = counts->plan->machine;
    double variables[VARIABLE_COUNT];

    machine_variables(machine,
                      row->label ? event_seconds(counts, row, cpu) : columns_seconds(columns, cpu),
                      variables);

    double value = metric_evaluate(row, counts, &(struct scope){ &cpu, 1 }, variables);
    return is_plain_count(row, metric_variant_at(row, machine, cpu)) ? round(value) : value;
}

static bool leads(const struct columns *columns, enum domain domain, size_t column)
{
    const struct cpu_place *places = columns->counts->plan->machine->topology.places;

    for (size_t i = 0; i < column; i++)
        if (places[columns->cpus[i]].index[domain] == places[columns->cpus[column]].index[domain])
            return false;
    return true;
}

/* As in LIKWID, what is shared stands under the first listed CPU that shares it, and 0 under the
 * others, so that a row's sum is the node's total. What is unknown stays so in every column. */
double columns_value(const struct columns *columns, const struct metric *row, size_t column)
{
    double value = evaluate(columns, row, columns->cpus[column]);
    bool stands_elsewhere = row->shared && !row->per_cpu && !leads(columns, row->domain, column);

    return stands_elsewhere && !isnan(value) ? 0 : value;
}

int columns_evaluate(const struct columns *columns, const struct metric *row, double *values,
                     struct error *err)
{
    const struct topology *topology;
    int rc = row->shared ? machine_topology(columns->counts->plan->machine, &topology, err) : 0;

    for (size_t i = 0; !rc && i < columns->count; i++)
        values[i] = columns_value(columns, row, i);
    return rc;
}
