#include "test.h"

#include "common/buffer.h"
#include "groups/events/resolve.h"

#include <math.h>

static struct arena arena;
static struct error err;

static const char *const names[] = { "PMC0", "PMC1", "PMC10", "PMC1:EDGEDETECT:THRESHOLD=0x1",
                                     "MBOX*C0" };
static const struct input_value counts[] = { { 6, 1 }, { 3, 1 }, { 100, 1 }, { 2, 1 }, { 80, 8 } };
static struct input inputs[COUNT_OF(names)];

static int compile(const char *text, const struct formula **formula)
{
    struct symbol symbols[COUNT_OF(names)];

    for (size_t i = 0; i < COUNT_OF(names); i++)
        symbols[i] = (struct symbol){ names[i], formula_of_input(&arena, &inputs[i]) };
    return formula_compile(&arena, text, &(struct symbols){ symbols, COUNT_OF(names) }, formula,
                           &err);
}

static bool is_any(const struct input *input)
{
    return input != NULL;
}

struct result {
    double value, weight;
    enum growth growth;
};

static struct result evaluate(const char *text)
{
    static const double variables[VARIABLE_COUNT] = {
        [VAR_TIME] = 2, [VAR_INVERSE_CLOCK] = 0.25, [VAR_SOCKETS] = 4, [VAR_NUMA_NODES] = 16
    };
    struct input_value used[COUNT_OF(names)];
    const struct formula_values values = { used, variables };
    const struct formula *formula;

    ck_assert_msg(!compile(text, &formula), "%s: %s", text, err.message);
    for (size_t i = 0; i < formula->inputs.count; i++)
        used[i] = counts[formula->inputs.items[i] - inputs];

    struct formula_shape shape = formula_analyse(formula, is_any);
    return (struct result){ formula_evaluate(formula, &values),
                            formula_weight(formula, &shape, &values), shape.growth };
}

static const struct {
    const char *text;
    double value;
} results[] = {
    /* Numbers and operators. */
    { "64", 64 },
    { "64.0", 64 },
    { ".5", 0.5 },
    { "1.0E-06", 1e-6 },
    { "1.E-06", 1e-6 },
    { "1E-06", 1e-6 },
    { "010", 10 },
    { "1E3+5", 1005 },
    { "1+2*3", 7 },
    { "(1+2)*3", 9 },
    { "8-3-2", 3 },
    { "8/4/2", 1 },
    { "7%4", 3 },
    { "7.5%2", 1.5 },
    { "2*7%4", 2 },
    { "2^3^2", 512 },
    { "2*3^2", 18 },
    { "2^-1", 0.5 },
    { "-2^2", 4 },
    { "5-2^2", 1 },
    { "-(2)^2", -4 },
    { "1--1", 2 },
    { "+1", 1 },
    { "-(1+2)", -3 },
    { "1+sqrt(16)", 5 },
    { "2*-(1+2)", -6 },
    { "1E-15*1E-15*1E30", 1 },
    /* Names. */
    { "time", 2 },
    { "inverseClock", 0.25 },
    { "num_sockets", 4 },
    { "num_numadomains", 16 },
    { "true", 1 },
    { "1+false", 1 },
    { "PMC10", 100 },
    { "PMC10-PMC1", 97 },
    { "-PMC1", -3 },
    { "PMC0/PMC1:EDGEDETECT:THRESHOLD=0x1", 3 },
    { "PMC1:EDGEDETECT:THRESHOLD=0x1*PMC1", 6 },
    { "pmc0/TIME", 3 },
    { "2*MBOX*C0*2", 320 },
    { "MBOX*C0/instances(MBOX*C0)", 10 },
    /* Functions. */
    { "abs(-3)", 3 },
    { "floor(-1.5)", -2 },
    { "ceil(1.2)", 2 },
    { "cbrt(27)", 3 },
    { "exp(1)", M_E },
    { "log(10)", M_LN10 },
    { "sin(1)", 0.8414709848078965 },
    { "cos(1)", 0.5403023058681398 },
    { "tan(1)", 1.5574077246549023 },
    { "asin(1)", M_PI_2 },
    { "acos(-1)", M_PI },
    { "atan(1)", M_PI_4 },
    { "arcsin(1)", M_PI_2 },
    { "arccos(-1)", M_PI },
    { "arctan(1)", M_PI_4 },
    { "min(3,-1,2)", -1 },
    { "MAX(3,7,2)", 7 },
    { "max(4)", 4 },
    { "sum(1,2,3)", 6 },
    { "avg(1,2,6)", 3 },
    { "mean(1,2)", 1.5 },
    { "median(9,1,5)", 5 },
    { "median(4,1,3,2)", 2 },
    { "var(1,2,3,4)", 1.25 },
    { "1+max(min(PMC0,4),1+1)*2", 9 },
};

START_TEST(computes)
{
    ck_assert_double_eq_tol(evaluate(results[_i].text).value, results[_i].value,
                            fabs(results[_i].value) * 1e-14);
}
END_TEST

static const char *const unknowns[] = { "1/0",        "0/0",     "1%0",      "1/(1/0)", "0*(1/0)",
                                        "max(0,0/0)", "(1/0)^0", "sqrt(-1)", "log(0)",  "1E999" };

START_TEST(an_undefined_step_makes_the_whole_unknown)
{
    ck_assert_double_nan(evaluate(unknowns[_i]).value);
}
END_TEST

static const struct {
    const char *text, *message;
} mistakes[] = {
    { "FIXC1*2", "FIXC1 is not a counter" },
    { "PMC100", "PMC100 is not a counter" },
    { "root(4)", "root is not" },
    { "(1+2", "\")\" is expected" },
    { "1+2)", "an operator is expected at \")\"" },
    { "", "the formula ends" },
    { "1+", "the formula ends" },
    { "0x10", "a decimal number" },
    { "2PMC0", "an operator" },
    { "sqrt(1,2)", "\")\" is expected" },
    { "max()", "a number" },
    { "1,5", "an operator" },
    { "instances(3)", "a counter is expected" },
    { "PMC0:INVERT", "at \":INVERT\"" },
};

START_TEST(says_what_is_wrong)
{
    const struct formula *formula;

    ck_assert_int_eq(compile(mistakes[_i].text, &formula), -EINVAL);
    ASSERT_CONTAINS(err.message, mistakes[_i].message);
}
END_TEST

static const struct {
    const char *before, *after;
    int most;
} limits[] = { { "(", ")", FORMULA_MAX_NESTING - 1 },
               { "1^", "", FORMULA_MAX_NESTING - 1 },
               { "1+", "", (FORMULA_MAX_STEPS - 1) / 2 },
               { "0", "", FORMULA_MAX_TEXT - 1 } };

START_TEST(works_up_to_its_limits)
{
    for (int repeats = limits[_i].most; repeats <= limits[_i].most + 1; repeats++) {
        const struct formula *formula;
        struct buffer text = { 0 };

        for (int i = -repeats; i <= repeats; i++)
            buffer_add(&text, i < 0 ? limits[_i].before : i ? limits[_i].after : "1");
        if (repeats == limits[_i].most)
            ck_assert_double_ge(evaluate(text.data).value, 1);
        else
            ck_assert_int_eq(compile(text.data, &formula), -E2BIG);
        buffer_free(&text);
    }
}
END_TEST

/* A weight of 0 stands for none: weighting would not give a sum over a sum. */
static const struct {
    const char *text;
    enum growth growth;
    double weight;
} shapes[] = {
    { "time", GROWTH_CONSTANT },
    { "1E-6*(PMC0+2*PMC1)/time", GROWTH_SUM },
    { "max(PMC0-PMC1,0)", GROWTH_SUM },
    { "PMC0+1", GROWTH_OTHER },
    { "time/PMC0", GROWTH_OTHER },
    { "PMC0*PMC1", GROWTH_OTHER },
    { "sqrt(PMC0)", GROWTH_OTHER },
    { "PMC0/PMC1/inverseClock", GROWTH_RATIO, 3 },
    { "100*PMC0/(PMC0+PMC1)", GROWTH_RATIO, 9 },
    { "1-(PMC0/PMC10+PMC1/PMC10)", GROWTH_RATIO, 100 },
    { "MBOX*C0/instances(MBOX*C0)", GROWTH_RATIO, 8 },
    { "PMC0/PMC1+PMC1/PMC10", GROWTH_RATIO },
    { "(PMC0/PMC1)*(PMC0/PMC1)", GROWTH_RATIO },
    { "PMC0/PMC1*PMC0/PMC10", GROWTH_RATIO },
    { "sqrt(PMC0/PMC1)", GROWTH_RATIO },
    { "1/(PMC0/PMC1)", GROWTH_RATIO },
};

START_TEST(tells_sums_from_ratios)
{
    struct result result = evaluate(shapes[_i].text);

    ck_assert_int_eq(result.growth, shapes[_i].growth);
    if (shapes[_i].weight)
        ck_assert_double_eq(result.weight, shapes[_i].weight);
    else if (result.growth == GROWTH_RATIO)
        ck_assert_double_nan(result.weight);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_ROWS(tests, computes, results);
    ADD_ROWS(tests, an_undefined_step_makes_the_whole_unknown, unknowns);
    ADD_ROWS(tests, says_what_is_wrong, mistakes);
    ADD_ROWS(tests, works_up_to_its_limits, limits);
    ADD_ROWS(tests, tells_sums_from_ratios, shapes);
}
