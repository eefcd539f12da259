#include "groups/formula/steps.h"

#include "common/nearest.h"
#include "common/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

struct compiler {
    struct arena *arena;
    const struct symbols *symbols;
    struct formula *formula;
    const char *at;
    int nesting;
    struct error *err;
    bool (*is_zero)(const struct input *input); /* or NULL */
};

static const struct {
    const char *name;
    struct step step;
} built_ins[] = {
    { "time", { STEP_VARIABLE, .index = VAR_TIME } },
    { "inverseClock", { STEP_VARIABLE, .index = VAR_INVERSE_CLOCK } },
    { "num_sockets", { STEP_VARIABLE, .index = VAR_SOCKETS } },
    { "num_numadomains", { STEP_VARIABLE, .index = VAR_NUMA_NODES } },
    { "true", { STEP_NUMBER, .number = 1 } },
    { "false", { STEP_NUMBER, .number = 0 } },
};

static int compile_sum(struct compiler *c);
static int compile_signed(struct compiler *c);

static int expected(struct compiler *c, const char *what)
{
    if (!*c->at)
        return error_set(c->err, EINVAL, "the formula ends where %s is expected", what);
    return error_set(c->err, EINVAL, "%s is expected at \"%.20s\"", what, c->at);
}

static bool accept(struct compiler *c, char wanted)
{
    if (*c->at != wanted)
        return false;
    c->at++;
    return true;
}

static int emit(struct compiler *c, struct step step)
{
    if (c->formula->steps.count == FORMULA_MAX_STEPS)
        return error_set(c->err, E2BIG, "the formula has over %d operations", FORMULA_MAX_STEPS);
    if (step.kind == STEP_VARIABLE)
        c->formula->variables |= 1U << step.index;
    return VECTOR_ADD(c->arena, &c->formula->steps, step) ? 0 : error_no_memory(c->err);
}

static int emit_input(struct compiler *c, enum step_kind kind, const struct input *input)
{
    size_t index = 0;

    if (c->is_zero && c->is_zero(input))
        return emit(c, (struct step){ STEP_NUMBER, .number = 0 });
    while (index < c->formula->inputs.count && c->formula->inputs.items[index] != input)
        index++;
    if (index == FORMULA_MAX_INPUTS)
        return error_set(c->err, E2BIG, "the formula has over %d counters", FORMULA_MAX_INPUTS);
    if (index == c->formula->inputs.count && !VECTOR_ADD(c->arena, &c->formula->inputs, input))
        return error_no_memory(c->err);
    return emit(c, (struct step){ kind, .index = index });
}

static int emit_body(struct compiler *c, const struct formula *body)
{
    VECTOR_FOR_EACH(step, &body->steps) {
        bool reads = step->kind == STEP_INPUT || step->kind == STEP_INSTANCES;
        int rc =
            reads ? emit_input(c, step->kind, body->inputs.items[step->index]) : emit(c, *step);
        if (rc)
            return rc;
    }
    return 0;
}

static size_t name_length(const char *text)
{
    size_t length = 0;

    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length;
}

static bool starts_with_name(const char *text, const char *name)
{
    size_t length = strlen(name);

    return !strncasecmp(text, name, length) && !name_length(text + length);
}

/* A counter's name may hold options or a star, so the text alone does not say where it ends. */
static const struct formula *take_symbol(struct compiler *c)
{
    const struct symbol *best = NULL;

    VECTOR_FOR_EACH(symbol, c->symbols)
        if (starts_with_name(c->at, symbol->name) &&
            (!best || strlen(symbol->name) > strlen(best->name)))
            best = symbol;
    if (!best)
        return NULL;
    c->at += strlen(best->name);
    return best->body;
}

static int unknown_name(struct compiler *c)
{
    char name[64];
    struct nearest nearest = { .typed = name };

    snprintf(name, sizeof name, "%.*s", (int)name_length(c->at), c->at);
    for (size_t i = 0; i < COUNT_OF(built_ins); i++)
        nearest_offer(&nearest, built_ins[i].name);
    VECTOR_FOR_EACH(symbol, c->symbols)
        nearest_offer(&nearest, symbol->name);
    error_record(c->err, EINVAL, "%s is not a counter of this group, a variable or a function",
                 name);
    nearest_suggest(&nearest, c->err);
    return -EINVAL;
}

static int compile_instances(struct compiler *c)
{
    const struct formula *body = take_symbol(c);

    if (!body || body->steps.count != 1 || body->inputs.count != 1)
        return expected(c, "a counter");
    if (!accept(c, ')'))
        return expected(c, "\")\"");
    return emit_input(c, STEP_INSTANCES, body->inputs.items[0]);
}

static int compile_call(struct compiler *c, size_t length)
{
    const struct function *function = formula_find_function(c->at, length);
    bool instances = starts_with_name(c->at, "instances");
    size_t count = 0;

    if (!function && !instances)
        return unknown_name(c);
    c->at += length + 1;
    if (!function)
        return compile_instances(c);
    do {
        int rc = compile_sum(c);
        if (rc)
            return rc;
        count++;
    } while (function->of_many && accept(c, ','));
    if (!accept(c, ')'))
        return expected(c, "\")\"");
    return emit(c, (struct step){ STEP_CALL, count, .function = function });
}

static int compile_name(struct compiler *c)
{
    size_t length = name_length(c->at);

    if (c->at[length] == '(')
        return compile_call(c, length);

    const struct formula *body = take_symbol(c);
    if (body)
        return emit_body(c, body);
    for (size_t i = 0; i < COUNT_OF(built_ins); i++)
        if (starts_with_name(c->at, built_ins[i].name)) {
            c->at += length;
            return emit(c, built_ins[i].step);
        }
    return unknown_name(c);
}

static bool starts_with_number(const char *text)
{
    text += *text == '-';
    return isdigit((unsigned char)text[*text == '.']);
}

static int compile_number(struct compiler *c)
{
    char *end;
    double number = text_read_double(c->at, &end);
    size_t length = (size_t)(end - c->at);

    if (memchr(c->at, 'x', length) || memchr(c->at, 'X', length))
        return expected(c, "a decimal number");
    c->at = end;
    return emit(c, (struct step){ STEP_NUMBER, .number = number });
}

static int compile_operand(struct compiler *c)
{
    if (starts_with_number(c->at))
        return compile_number(c);
    if (name_length(c->at))
        return compile_name(c);
    if (!accept(c, '('))
        return expected(c, "a number, a name or \"(\"");

    int rc = compile_sum(c);
    if (!rc && !accept(c, ')'))
        return expected(c, "\")\"");
    return rc;
}

static int compile_power(struct compiler *c)
{
    int rc = compile_operand(c);

    if (rc || !accept(c, '^'))
        return rc;
    rc = compile_signed(c);
    return rc ? rc : emit(c, (struct step){ STEP_POWER, 2 });
}

/* Every recursion passes through here. As in LIKWID, a number owns its sign: -2^2 is 4. */
static int compile_signed(struct compiler *c)
{
    if (++c->nesting > FORMULA_MAX_NESTING)
        return error_set(c->err, E2BIG, "the formula nests over %d deep", FORMULA_MAX_NESTING);

    bool negate = !starts_with_number(c->at) && accept(c, '-');
    int rc = negate || accept(c, '+') ? compile_signed(c) : compile_power(c);
    c->nesting--;
    return rc || !negate ? rc : emit(c, (struct step){ STEP_NEGATE, 1 });
}

static int compile_chain(struct compiler *c, const char *signs,
                         int (*compile_part)(struct compiler *))
{
    int rc = compile_part(c);

    while (!rc && *c->at && strchr(signs, *c->at)) {
        enum step_kind kind = (enum step_kind)c->at[0];

        c->at++;
        if (!(rc = compile_part(c)))
            rc = emit(c, (struct step){ kind, 2 });
    }
    return rc;
}

static int compile_product(struct compiler *c)
{
    return compile_chain(c, "*/%", compile_signed);
}

static int compile_sum(struct compiler *c)
{
    return compile_chain(c, "+-", compile_product);
}

int formula_compile(struct arena *arena, const char *text, const struct symbols *symbols,
                    const struct formula **out, struct error *err)
{
    struct compiler c = { arena, symbols, ARENA_NEW(arena, struct formula), text, 0, err };

    if (!c.formula)
        return error_no_memory(err);
    if (strlen(text) > FORMULA_MAX_TEXT)
        return error_set(err, E2BIG, "the formula is longer than %d bytes", FORMULA_MAX_TEXT);

    int rc = compile_sum(&c);
    if (!rc && *c.at)
        rc = expected(&c, "an operator");
    *out = rc ? NULL : c.formula;
    return rc;
}

struct formula *formula_of_input(struct arena *arena, const struct input *input)
{
    struct error unused;
    struct compiler c = { arena, .formula = ARENA_NEW(arena, struct formula), .err = &unused };

    return c.formula && !emit_input(&c, STEP_INPUT, input) ? c.formula : NULL;
}

const struct formula *formula_without(struct arena *arena, const struct formula *formula,
                                      bool (*chosen)(const struct input *input))
{
    struct error unused;
    struct compiler c = { arena, .formula = ARENA_NEW(arena, struct formula), .err = &unused,
                          .is_zero = chosen };

    return c.formula && !emit_body(&c, formula) ? c.formula : NULL;
}
