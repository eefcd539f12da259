#include "groups/metrics/totals.h"

#include "groups/metrics/evaluate.h"

#include <math.h>

/* The formula of an event row has one input or, for a share, these two. A placeholder has none. */
enum { PART, WHOLE };

int totals_check(const struct totals *totals, int cpu, size_t event_count, struct error *err)
{
    const struct group *group = totals->group;
    const struct topology *topology;

    if (event_count != group->events.count)
        return error_set(err, EINVAL, "it has %zu events, but the group %s has %zu", event_count,
                         group->name, group->events.count);
    if (!cpuset_has(&totals->machine->cpus, cpu))
        return error_set(err, EINVAL, "it ran on CPU %d, which is not online here", cpu);
    VECTOR_FOR_EACH(event, &group->events)
        if ((*event)->shared)
            return machine_topology(totals->machine, &topology, err);
    return 0;
}

static const struct formula *formula_at(const struct totals *t, const struct metric *row,
                                        const struct total *column)
{
    return metric_variant_at(row, t->machine, column->cpu)->formula;
}

static bool is_count_of(const struct formula *formula, const struct counter *counter)
{
    const struct input *own = formula && formula->inputs.count == 1 ? *formula->inputs.items : NULL;

    return own && own->counters.count == 1 && *own->counters.items == counter;
}

/* The event row whose input this is or, for NULL, whose input is that one counter. Else -1. */
static ptrdiff_t find_row(const struct totals *t, const struct total *column,
                          const struct input *input, const struct counter *counter)
{
    const struct metrics *rows = &t->group->events;

    for (size_t i = 0; i < rows->count; i++) {
        const struct formula *formula = formula_at(t, rows->items[i], column);

        if (!formula || !formula->inputs.count)
            continue;
        if (input ? formula->inputs.items[PART] == input : is_count_of(formula, counter))
            return (ptrdiff_t)i;
    }
    return -1;
}

static bool are_together(const struct totals *t, enum domain domain, const struct total *a,
                         const struct total *b)
{
    const struct cpu_place *places = t->machine->topology.places;

    return places[a->cpu].index[domain] == places[b->cpu].index[domain];
}

/* A shared event is taken from the column that holds it, at that column's rate. */
static double row_value(const struct totals *t, const struct total *column, ptrdiff_t row)
{
    const struct metric *event = t->group->events.items[row];
    double sum = NAN;

    if (!event->shared)
        return column->events[row];
    for (const struct total *other = t->columns; other < t->columns + t->count; other++) {
        double value = other->events[row];

        if (isnan(value) || !are_together(t, event->domain, column, other))
            continue;
        if (other != column && value != 0)
            value *= column->seconds / other->seconds;
        sum = isnan(sum) ? value : sum + value;
    }
    return sum;
}

static bool is_whole(const struct totals *t, const struct total *column, const struct input *input)
{
    VECTOR_FOR_EACH(event, &t->group->events) {
        const struct formula *formula = formula_at(t, *event, column);

        if (formula && formula->inputs.count > WHOLE && formula->inputs.items[WHOLE] == input)
            return true;
    }
    return false;
}

struct gaps {
    const struct metric *unknown;
    bool lacks_row;
};

static double take_row(const struct totals *t, const struct total *column, ptrdiff_t row,
                       struct gaps *gaps)
{
    double value = row < 0 ? NAN : row_value(t, column, row);

    gaps->lacks_row |= row < 0;
    if (row >= 0 && isnan(value))
        gaps->unknown = t->group->events.items[row];
    return value;
}

/* MBOX*C0 has a row for each instance. A share's row is the quotient itself, so its whole is 1. */
static struct input_value input_value(const struct totals *t, const struct total *column,
                                      const struct input *input, struct gaps *gaps)
{
    ptrdiff_t row = find_row(t, column, input, NULL);
    struct input_value value = { 0 };

    if (is_whole(t, column, input))
        return (struct input_value){ 1, 1 };
    VECTOR_FOR_EACH(counter, &input->counters) {
        if ((*counter)->pmu_set->pmu_instance_of[column->cpu] < 0)
            continue;
        value.instances++;
        if (row < 0)
            value.sum += take_row(t, column, find_row(t, column, NULL, *counter), gaps);
    }
    if (row >= 0)
        value.sum = take_row(t, column, row, gaps);
    else if (value.instances == 0)
        value.sum = NAN;
    return value;
}

static double evaluate(const struct totals *t, const struct metric *metric,
                       const struct total *column, struct gaps *gaps)
{
    const struct formula *formula = formula_at(t, metric, column);
    struct input_value inputs[FORMULA_MAX_INPUTS];
    double variables[VARIABLE_COUNT];

    if (!formula)
        return NAN;
    machine_variables(t->machine, column->seconds, variables);
    for (size_t i = 0; i < formula->inputs.count; i++)
        inputs[i] = input_value(t, column, formula->inputs.items[i], gaps);
    return formula_evaluate(formula, &(struct formula_values){ inputs, variables });
}

static bool holds_counts(const struct totals *t, enum domain domain, const struct total *column)
{
    for (size_t i = 0; i < t->group->events.count; i++)
        if (t->group->events.items[i]->domain == domain && fabs(column->events[i]) > 0)
            return true;
    return false;
}

/* Of the columns that share the domain with this one: the first with counts, or else the first. */
static const struct total *leader_of(const struct totals *t, enum domain domain,
                                     const struct total *column)
{
    const struct total *first = NULL;

    for (const struct total *other = t->columns; other < t->columns + t->count; other++) {
        if (!are_together(t, domain, column, other))
            continue;
        if (holds_counts(t, domain, other))
            return other;
        first = first ? first : other;
    }
    return first;
}

double totals_evaluate(const struct totals *totals, const struct metric *metric, size_t column)
{
    const struct total *own = &totals->columns[column];
    double value = evaluate(totals, metric, own, &(struct gaps){ 0 });

    if (isnan(value) || !metric->shared || metric->per_cpu)
        return value;
    return leader_of(totals, metric->domain, own) == own ? value : 0;
}

const struct metric *totals_unknown_event(const struct totals *totals, const struct metric *metric,
                                          size_t column)
{
    struct gaps gaps = { 0 };

    evaluate(totals, metric, &totals->columns[column], &gaps);
    return gaps.unknown;
}

bool totals_lack_row(const struct totals *totals, const struct metric *metric, size_t column)
{
    struct gaps gaps = { 0 };

    evaluate(totals, metric, &totals->columns[column], &gaps);
    return gaps.lacks_row;
}

static const struct formula *any_formula(const struct metric *row)
{
    const struct variant *variant = metric_any_variant(row);

    return variant ? variant->formula : NULL;
}

int totals_whole_row(const struct group *group, size_t row)
{
    const struct metrics *rows = &group->events;
    const struct formula *share = row < rows->count ? any_formula(rows->items[row]) : NULL;

    if (!share || share->inputs.count <= WHOLE)
        return -1;
    for (size_t i = 0; i < rows->count; i++)
        for (size_t type = 0; type < MAX_CORE_TYPES; type++)
            if (is_count_of(rows->items[i]->variants[type].formula,
                            share->inputs.items[WHOLE]->counters.items[0]))
                return (int)i;
    return (int)row;
}
