/* Finds out whether a formula is a sum or a ratio, by running its code on degrees instead of
 * values: a count has degree 1 and a constant 0; products add degrees, and sums must agree. */
#include "groups/formula/steps.h"

#include <math.h>

struct subformula {
    double degree;    /* NaN: none, as in count+1 */
    bool varies;      /* depends on a chosen input */
    bool holds_ratio; /* divides by a chosen input */
    bool zero;        /* the literal 0, which agrees with any degree */
    size_t begin;     /* its first step */
    struct step_range {
        size_t begin, end;
    } denominator; /* of a sum over a sum; else empty */
};

static double common_degree(const struct subformula *parts, size_t count)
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

static double degree_of(const struct step *step, const struct subformula *operand)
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

static enum growth growth_of(const struct subformula *whole)
{
    if (!whole->varies)
        return GROWTH_CONSTANT;
    return whole->degree == 0 ? GROWTH_RATIO : whole->degree == 1 ? GROWTH_SUM : GROWTH_OTHER;
}

static bool same_step(const struct step *a, const struct step *b)
{
    if (a->kind != b->kind || a->operands != b->operands)
        return false;
    if (a->kind == STEP_NUMBER)
        return a->number == b->number;
    return a->kind == STEP_CALL ? a->function == b->function : a->operands || a->index == b->index;
}

static bool same_code(const struct step *steps, struct step_range a, struct step_range b)
{
    while (a.begin < a.end && b.begin < b.end && same_step(&steps[a.begin], &steps[b.begin])) {
        a.begin++;
        b.begin++;
    }
    return a.begin == a.end && b.begin == b.end;
}

/* A sum over a sum stays one when it is scaled or shifted, or added to another with the same
 * denominator. For any other ratio a weighted mean would be a wrong number. */
static struct step_range denominator_of(const struct step *steps, size_t at,
                                        const struct subformula *operand)
{
    const struct step_range none = { 0 };
    enum step_kind kind = steps[at].kind;
    bool adds = kind == STEP_ADD || kind == STEP_SUBTRACT;

    if (kind == STEP_NEGATE)
        return operand[0].denominator;
    if (!adds && kind != STEP_MULTIPLY && kind != STEP_DIVIDE)
        return none;
    if (!operand[1].varies)
        return operand[0].denominator;
    if (kind == STEP_DIVIDE) {
        bool of_sums = operand[0].degree == 1 && operand[1].degree == 1 &&
                       !operand[0].holds_ratio && !operand[1].holds_ratio;
        return of_sums ? (struct step_range){ operand[1].begin, at } : none;
    }
    if (!operand[0].varies)
        return operand[1].denominator;
    return adds && same_code(steps, operand[0].denominator, operand[1].denominator)
               ? operand[0].denominator
               : none;
}

struct formula_shape formula_analyse(const struct formula *formula,
                                     bool (*chosen)(const struct input *input))
{
    struct subformula stack[FORMULA_MAX_STEPS], result = { 0 };

    for (size_t i = 0, depth = 0; i < formula->steps.count; i++) {
        const struct step *step = &formula->steps.items[i];
        const struct subformula *operand = &stack[depth -= step->operands];

        result = (struct subformula){ degree_of(step, operand), .begin = i };
        for (size_t j = step->operands; j--;) {
            result.varies |= operand[j].varies;
            result.holds_ratio |= operand[j].holds_ratio;
            result.begin = operand[j].begin;
        }
        if (step->kind == STEP_INPUT || step->kind == STEP_INSTANCES)
            result.degree = result.varies = chosen(formula->inputs.items[step->index]);
        result.zero = step->kind == STEP_NUMBER && step->number == 0;
        result.holds_ratio |= step->kind == STEP_DIVIDE && operand[1].varies;
        result.denominator = denominator_of(formula->steps.items, i, operand);
        stack[depth++] = result;
    }
    return (struct formula_shape){ growth_of(&result), result.denominator.begin,
                                   result.denominator.end };
}
