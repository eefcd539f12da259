#include "groups/metrics/event_rows.h"

#include "groups/metrics/contexts.h"

#include <math.h>

/* The formula of an event row has one input or, for a share, these two. A placeholder has none. */
enum { PART, WHOLE };

struct column_context {
    struct contexts contexts;
    const struct columns *columns;
    size_t column;
    struct gaps *gaps;
};

static bool is_count_of(const struct formula *formula, const struct counter *counter)
{
    const struct input *own = formula && formula->inputs.count == 1 ? *formula->inputs.items : NULL;

    return own && own->counters.count == 1 && *own->counters.items == counter;
}

/* The event row that has the operand's input in that place of its formula, or -1. */
static ptrdiff_t row_of_input(const struct metrics *rows, const struct operand *operand,
                              size_t place)
{
    for (size_t i = 0; i < rows->count; i++) {
        const struct formula *formula = rows->items[i]->variants[operand->core_type].formula;

        if (formula && formula->inputs.count > place &&
            formula->inputs.items[place] == operand->input)
            return (ptrdiff_t)i;
    }
    return -1;
}

static ptrdiff_t row_of_counter(const struct metrics *rows, const struct counter *counter)
{
    for (size_t i = 0; i < rows->count; i++)
        for (size_t type = 0; type < MAX_CORE_TYPES; type++)
            if (is_count_of(rows->items[i]->variants[type].formula, counter))
                return (ptrdiff_t)i;
    return -1;
}

/* A shared event is taken from the column that holds it, at that column's rate. */
static double row_value(const struct columns *columns, size_t column, ptrdiff_t row)
{
    const struct metric *event = columns->group->events.items[row];
    double sum = NAN;

    if (!event->shared)
        return columns->events[column].values[row];
    for (size_t i = 0; i < columns->count; i++) {
        const struct event_count count = { columns->events[i].values[row],
                                           columns->events[i].seconds };

        if (!isnan(count.value) && columns_share(columns, event->domain, column, i))
            sum = (isnan(sum) ? 0 : sum) +
                  (count.value == 0 ? 0 : count_scale(count, columns->events[column].seconds));
    }
    return sum;
}

static void add_row(const struct column_context *c, ptrdiff_t row, struct operand *operand)
{
    double value = row < 0 ? NAN : row_value(c->columns, c->column, row);

    c->gaps->lacks_row |= row < 0;
    if (row >= 0 && isnan(value))
        c->gaps->unknown = c->columns->group->events.items[row];
    operand_add(operand, (struct event_count){ value, operand->seconds });
}

/* A share's row is the quotient itself, so its whole is 1. MBOX*C0 has a row for each instance. */
static void read_column(const struct contexts *contexts, int cpu, struct operand *operand)
{
    const struct column_context *c = (const struct column_context *)contexts;
    const struct metrics *rows = &c->columns->group->events;
    ptrdiff_t row = row_of_input(rows, operand, PART);

    if (row_of_input(rows, operand, WHOLE) >= 0)
        operand_add(operand, (struct event_count){ 1, operand->seconds });
    else if (row >= 0)
        add_row(c, row, operand);
    else
        VECTOR_FOR_EACH(counter, &operand->input->counters)
            if ((*counter)->pmu_set->pmu_instance_of[cpu] >= 0)
                add_row(c, row_of_counter(rows, *counter), operand);
}

double event_rows_evaluate(const struct columns *columns, const struct metric *metric,
                           size_t column, struct gaps *gaps)
{
    const struct column_context c = { { columns->machine, read_column }, columns, column, gaps };
    double variables[VARIABLE_COUNT] = { [VAR_TIME] = columns->events[column].seconds };

    if (columns->machine)
        machine_variables(columns->machine, variables[VAR_TIME], variables);
    return contexts_evaluate(&c.contexts, metric, &(struct scope){ &columns->cpus[column], 1 },
                             variables);
}

int event_rows_whole(const struct group *group, size_t row)
{
    const struct metrics *rows = &group->events;
    const struct variant *share = row < rows->count ? metric_any_variant(rows->items[row]) : NULL;

    if (!share || share->formula->inputs.count <= WHOLE)
        return -1;

    ptrdiff_t whole = row_of_counter(rows, *share->formula->inputs.items[WHOLE]->counters.items);
    return whole < 0 ? (int)row : (int)whole;
}
