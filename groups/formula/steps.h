/* The postfix code that the formula compiler writes and the evaluator runs. */
#pragma once

#include "groups/formula/formula.h"

enum step_kind {
    STEP_NUMBER,
    STEP_VARIABLE,
    STEP_INPUT,
    STEP_INSTANCES,
    STEP_NEGATE,
    STEP_CALL,
    STEP_ADD = '+',
    STEP_SUBTRACT = '-',
    STEP_MULTIPLY = '*',
    STEP_DIVIDE = '/',
    STEP_REMAINDER = '%',
    STEP_POWER = '^',
};

struct function {
    const char *name;
    double (*of_one)(double value);
    double (*of_many)(const double *values, size_t count);
    bool linear; /* doubling the arguments doubles the result */
};

struct step {
    enum step_kind kind;
    size_t operands;
    union {
        double number;
        size_t index; /* of a variable or an input */
        const struct function *function;
    };
};

/* In any letter case; NULL if there is none. */
const struct function *formula_find_function(const char *name, size_t length);
