/* Finds out whether a formula is a sum or a ratio, by running its code on degrees instead of
 * values: a count has degree 1 and a constant 0; products add degrees, and sums must agree. */
#include "groups/formula_steps.h"

#include <math.h>

struct part {
    double degree; /* NaN: none, as in count+1 */
    bool varies;   /* depends on a chosen input */
    bool zero;     /* the literal 0, which agrees with any degree */
    size_t begin;  /* its first step */
};

static double common_degree(const struct part *parts, size_t count)
{
    double degree = 0;
    bool first = true;

    for (size_t i = 0; i < count; i++) {
        if (parts[i].zero)
            continue;
        if (!first && parts[i].degree != degree)
            return NAN;
        degree = parts[i].degree;
        first = false;
    }
    return degree;
}

static double degree_of(const struct step *step, const struct part *operand)
{
    if (step->kind == STEP_MULTIPLY)
        return operand[0].degree + operand[1].degree;
    if (step->kind == STEP_DIVIDE)
        return operand[0].degree - operand[1].degree;

    double degree = common_degree(operand, step->operands);
    bool linear = step->kind == STEP_CALL
                      ? step->function->linear
                      : step->kind != STEP_POWER && step->kind != STEP_REMAINDER;
    return linear || degree == 0 ? degree : NAN;
}

static enum growth growth_of(const struct part *whole)
{
    if (!whole->varies)
        return GROWTH_CONSTANT;
    return whole->degree == 0 ? GROWTH_RATIO : whole->degree == 1 ? GROWTH_SUM : GROWTH_OTHER;
}

struct formula_shape formula_analyse(const struct formula *formula,
                                     bool (*chosen)(const struct input *input))
{
    struct part stack[FORMULA_MAX_STEPS], result = { 0 };
    struct formula_shape shape = { 0 };
    bool divides_by_ratio = false;

    for (size_t i = 0, depth = 0; i < formula->steps.count; i++) {
        const struct step *step = &formula->steps.items[i];
        const struct part *operand = &stack[depth -= step->operands];

        result = (struct part){ degree_of(step, operand), .begin = i };
        for (size_t j = step->operands; j--;) {
            result.varies |= operand[j].varies;
            result.begin = operand[j].begin;
        }
        if (step->kind == STEP_INPUT || step->kind == STEP_INSTANCES)
            result.degree = result.varies = chosen(formula->inputs.items[step->index]);
        result.zero = step->kind == STEP_NUMBER && step->number == 0;
        if (step->kind == STEP_DIVIDE && operand[1].degree == 1)
            shape = (struct formula_shape){ .weight_begin = operand[1].begin, .weight_end = i };
        divides_by_ratio |= step->kind == STEP_DIVIDE && growth_of(&operand[1]) == GROWTH_RATIO;
        stack[depth++] = result;
    }
    if (divides_by_ratio)
        shape.weight_end = shape.weight_begin;
    shape.growth = growth_of(&result);
    return shape;
}
