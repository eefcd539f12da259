#include "groups/formula/steps.h"

#include <math.h>
#include <string.h>

static double total(double *values, size_t count)
{
    double sum = 0;

    for (size_t i = 0; i < count; i++)
        sum += values[i];
    return sum;
}

static double mean(double *values, size_t count)
{
    return total(values, count) / (double)count;
}

static double variance(double *values, size_t count)
{
    double centre = mean(values, count), sum = 0;

    for (size_t i = 0; i < count; i++)
        sum += (values[i] - centre) * (values[i] - centre);
    return sum / (double)count;
}

/* By insertion, since qsort() may allocate. */
static double *sorted(double *values, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        double value = values[i];
        size_t j = i;

        for (; j && values[j - 1] > value; j--)
            values[j] = values[j - 1];
        values[j] = value;
    }
    return values;
}

static double least(double *values, size_t count)
{
    return sorted(values, count)[0];
}

static double greatest(double *values, size_t count)
{
    return sorted(values, count)[count - 1];
}

static double lower_median(double *values, size_t count)
{
    return sorted(values, count)[(count - 1) / 2];
}

static const struct function functions[] = {
    { "abs", fabs, .linear = true },
    { "floor", floor },
    { "ceil", ceil },
    { "sqrt", sqrt },
    { "cbrt", cbrt },
    { "exp", exp },
    { "log", log },
    { "sin", sin },
    { "cos", cos },
    { "tan", tan },
    { "asin", asin },
    { "acos", acos },
    { "atan", atan },
    { "arcsin", asin },
    { "arccos", acos },
    { "arctan", atan },
    { "min", .of_many = least, .linear = true },
    { "max", .of_many = greatest, .linear = true },
    { "sum", .of_many = total, .linear = true },
    { "avg", .of_many = mean, .linear = true },
    { "mean", .of_many = mean, .linear = true },
    { "median", .of_many = lower_median, .linear = true },
    { "var", .of_many = variance },
};

const struct function *formula_find_function(const char *name, size_t length)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (!strncasecmp(functions[i].name, name, length) && !functions[i].name[length])
            return &functions[i];
    return NULL;
}

static double perform(const struct step *step, double *operand, const struct formula_values *values)
{
    switch (step->kind) {
    case STEP_NUMBER:
        return step->number;
    case STEP_VARIABLE:
        return values->variables[step->index];
    case STEP_INPUT:
        return values->inputs[step->index].sum;
    case STEP_INSTANCES:
        return values->inputs[step->index].instances;
    case STEP_NEGATE:
        return -operand[0];
    case STEP_ADD:
        return operand[0] + operand[1];
    case STEP_SUBTRACT:
        return operand[0] - operand[1];
    case STEP_MULTIPLY:
        return operand[0] * operand[1];
    case STEP_DIVIDE:
        return operand[0] / operand[1];
    case STEP_REMAINDER:
        return fmod(operand[0], operand[1]);
    case STEP_POWER:
        return pow(operand[0], operand[1]);
    case STEP_CALL:
        return step->function->of_one ? step->function->of_one(operand[0])
                                      : step->function->of_many(operand, step->operands);
    }
    return NAN;
}

static double run(const struct step *step, const struct step *end,
                  const struct formula_values *values)
{
    double stack[FORMULA_MAX_STEPS], result = NAN;

    for (size_t depth = 0; step < end; step++) {
        depth -= step->operands;
        result = perform(step, &stack[depth], values);
        /* Stop here, or 1/(1/0) and max(0,0/0) would turn the unknown into a believable 0. */
        if (!isfinite(result))
            return NAN;
        stack[depth++] = result;
    }
    return result;
}

double formula_evaluate(const struct formula *formula, const struct formula_values *values)
{
    return run(formula->steps.items, formula->steps.items + formula->steps.count, values);
}

double formula_weight(const struct formula *formula, const struct formula_shape *shape,
                      const struct formula_values *values)
{
    const struct step *steps = formula->steps.items;

    return run(steps + shape->weight_begin, steps + shape->weight_end, values);
}
