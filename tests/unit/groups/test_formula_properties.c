/* Random trees are written out and evaluated here, by the rules of docs/reference/groups.md. */
#include "random.h"
#include "test.h"

#include "common/buffer.h"
#include "groups/formula/formula.h"

#include <math.h>

enum { SEEDS = 20, TREES = 250, MAX_DEPTH = 4, INPUTS = 3 };
enum precedence { SUM, PRODUCT, POWER, ATOM };

struct input {
    double value;
};

/* A tree is known by its text and its value. */
struct tree {
    const char *text;
    double value;
    enum precedence precedence;
};

static const char *const input_names[INPUTS] = { "PMC1", "PMC10", "FIXC0" };
static const double variables[VARIABLE_COUNT] = {
    [VAR_TIME] = 2.5, [VAR_INVERSE_CLOCK] = 4e-10, [VAR_SOCKETS] = 2, [VAR_NUMA_NODES] = 8
};
static struct input inputs[INPUTS];
static struct arena arena;

static struct tree any_tree(int depth);

static struct tree make(const char *text, double value, enum precedence precedence)
{
    return (struct tree){ text, isfinite(value) ? value : NAN, precedence };
}

static struct tree leaf(void)
{
    static const struct tree constants[] = {
        { "0", 0 },
        { "3", 3 },
        { "64", 64 },
        { "0.5", 0.5 },
        { "-2", -2 },
        { "1.0E-06", 1e-6 },
        { "true", 1 },
        { "false", 0 },
        { "time", 2.5 },
        { "2e3", 2000 },
        { "num_sockets", 2 },
        { "inverseClock", 4e-10 },
        { "num_numadomains", 8 },
    };
    int input = random_below(2 * INPUTS);

    if (input < INPUTS)
        return make(input_names[input], inputs[input].value, ATOM);

    struct tree constant = RANDOM_ITEM(constants);
    return make(constant.text, constant.value, ATOM);
}

/* Has brackets where the grammar needs them, and now and then where it does not. */
static const char *operand(struct tree tree, enum precedence least)
{
    bool bare = tree.precedence >= least && random_below(8);

    return bare ? tree.text : arena_printf(&arena, "(%s)", tree.text);
}

static struct tree operation(int depth)
{
    static const enum precedence levels[] = { SUM, SUM, PRODUCT, PRODUCT, PRODUCT, POWER };
    const struct tree left = any_tree(depth), right = any_tree(depth);
    const double a = left.value, b = right.value;
    const double results[] = { a + b, a - b, a * b, a / b, fmod(a, b), pow(a, b) };
    int kind = random_below(COUNT_OF(levels));
    enum precedence level = levels[kind];
    const char *before = operand(left, level == POWER ? ATOM : level);
    const char *after = operand(right, level == POWER ? POWER : level + 1);

    return make(arena_printf(&arena, "%s%c%s", before, "+-*/%^"[kind], after),
                isnan(a) || isnan(b) ? NAN : results[kind], level);
}

static struct tree call_of_one(int depth)
{
    static const struct {
        const char *name;
        double (*apply)(double);
    } functions[] = { { "abs", fabs }, { "floor", floor }, { "CEIL", ceil }, { "sqrt", sqrt },
                      { "log", log },  { "exp", exp },     { "sin", sin },   { "arctan", atan } };
    const struct tree argument = any_tree(depth);
    int kind = random_below(COUNT_OF(functions));

    return make(arena_printf(&arena, "%s(%s)", functions[kind].name, argument.text),
                functions[kind].apply(argument.value), ATOM);
}

static struct tree call_of_three(int depth)
{
    static const char *const names[] = { "min", "max", "median", "sum" };
    const struct tree x = any_tree(depth), y = any_tree(depth), z = any_tree(depth);
    const double low = fmin(x.value, y.value), high = fmax(x.value, y.value);
    const double results[] = { fmin(low, z.value), fmax(high, z.value),
                               fmax(low, fmin(high, z.value)), x.value + y.value + z.value };
    bool unknown = isnan(x.value) || isnan(y.value) || isnan(z.value);
    int kind = random_below(COUNT_OF(names));

    return make(arena_printf(&arena, "%s(%s,%s,%s)", names[kind], x.text, y.text, z.text),
                unknown ? NAN : results[kind], ATOM);
}

static struct tree negation(int depth)
{
    const struct tree argument = any_tree(depth);

    return make(arena_printf(&arena, "(-(%s))", argument.text), -argument.value, ATOM);
}

static struct tree any_tree(int depth)
{
    static struct tree (*const kinds[])(int) = { operation,   operation,     operation, operation,
                                                 call_of_one, call_of_three, negation };

    return depth && random_below(6) ? RANDOM_ITEM(kinds)(depth - 1) : leaf();
}

static const struct formula *compile(const char *text)
{
    struct symbol items[INPUTS];
    const struct formula *formula;
    struct error err;

    for (int i = 0; i < INPUTS; i++)
        items[i] = (struct symbol){ input_names[i], formula_of_input(&arena, &inputs[i]) };
    ck_assert_msg(
        !formula_compile(&arena, text, &(struct symbols){ items, INPUTS }, &formula, &err),
        "%s: %s", text, err.message);
    return formula;
}

static double evaluate(const struct formula *formula, double factor)
{
    struct input_value values[INPUTS];

    for (size_t i = 0; i < formula->inputs.count; i++)
        values[i] = (struct input_value){ factor * formula->inputs.items[i]->value, 1 };
    return formula_evaluate(formula, &(struct formula_values){ values, variables });
}

static bool every_input(const struct input *input)
{
    return input != NULL;
}

/* Merging the CPUs of a hybrid relies on this. Doubling is exact in binary floating point. */
static void check_growth(const struct formula *formula, const struct tree *tree)
{
    enum growth growth = formula_analyse(formula, every_input).growth;
    double wanted = growth == GROWTH_SUM ? 2 * tree->value : tree->value;
    double doubled = evaluate(formula, 2);

    if (growth != GROWTH_OTHER && !isnan(wanted) && !isnan(doubled))
        ck_assert_msg(fabs(doubled - wanted) <= 1e-9 * fabs(wanted), "%s: %g, not %g", tree->text,
                      doubled, wanted);
}

START_TEST(a_random_tree_keeps_its_value_and_grows_as_analysed)
{
    int known = 0;

    random_seed(_i);
    for (int n = 0; n < TREES; n++) {
        for (int i = 0; i < INPUTS; i++)
            inputs[i].value = random_below(20) ? random_below(12) : NAN;

        const struct tree tree = any_tree(MAX_DEPTH);
        const struct formula *formula = compile(tree.text);
        double value = evaluate(formula, 1);

        ck_assert_msg(isnan(tree.value) ? isnan(value) : value == tree.value,
                      "%s is %.17g, not %.17g", tree.text, value, tree.value);
        check_growth(formula, &tree);
        known += !isnan(value);
        arena_free(&arena);
    }
    ck_assert_int_gt(known, TREES / 4);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_random_tree_keeps_its_value_and_grows_as_analysed, 0, SEEDS);
}
