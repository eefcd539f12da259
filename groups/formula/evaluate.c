#include "groups/formula/steps.h"

#include <math.h>
#include <string.h>

static double total(const double *values, size_t count)
{
    double sum = 0;

    for (size_t i = 0; i < count; i++)
        sum += values[i];
    return sum;
}

static double mean(const double *values, size_t count)
{
    return total(values, count) / (double)count;
}

static double variance(const double *values, size_t count)
{
    double centre = mean(values, count), sum = 0;

    for (size_t i = 0; i < count; i++)
        sum += (values[i] - centre) * (values[i] - centre);
    return sum / (double)count;
}

static double least(const double *values, size_t count)
{
    return count > 1 ? fmin(*values, least(values + 1, count - 1)) : *values;
}

static double greatest(const double *values, size_t count)
{
    return count > 1 ? fmax(*values, greatest(values + 1, count - 1)) : *values;
}

/* The least value that half of all do not exceed. Evaluation must not allocate, and glibc's qsort()
 * may. */
static double lower_median(const double *values, size_t count)
{
    double median = INFINITY;

    for (size_t i = 0; i < count; i++) {
        size_t rank = 0;

        for (size_t j = 0; j < count; j++)
            rank += values[j] <= values[i];
        if (2 * rank >= count)
            median = fmin(median, values[i]);
    }
    return median;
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
