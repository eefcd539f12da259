/* LIKWID's formula language, compiled once to postfix code. docs/reference/groups.md has the
 * grammar. */
#pragma once

#include "common/arena.h"
#include "common/error.h"

enum {
    FORMULA_MAX_TEXT = 4096,
    FORMULA_MAX_STEPS = 2048,
    FORMULA_MAX_NESTING = 32,
    FORMULA_MAX_INPUTS = 256,
};

enum variable { VAR_TIME, VAR_INVERSE_CLOCK, VAR_SOCKETS, VAR_NUMA_NODES, VARIABLE_COUNT };

/* What an input stands for is the caller's business. */
struct input;

struct formula {
    VECTOR(const struct input *) inputs; /* each once; values are passed in this order */
    unsigned variables;                  /* bit v: uses the variable v */
    VECTOR(struct step) steps;           /* private */
};

struct symbol {
    const char *name;
    const struct formula *body;
};

struct symbols {
    struct symbol *items;
    size_t count, capacity;
};

/* The formula whose value is one input, for use as a symbol's body. NULL when memory runs out. */
struct formula *formula_of_input(struct arena *arena, const struct input *input);
/* Symbols match in any letter case, the longest first, and are expanded in place. */
int formula_compile(struct arena *arena, const char *text, const struct symbols *symbols,
                    const struct formula **out, struct error *err);

/* A copy in which the chosen inputs are the number 0. NULL when memory runs out. */
const struct formula *formula_without(struct arena *arena, const struct formula *formula,
                                      bool (*chosen)(const struct input *input));

struct input_value {
    double sum;
    double instances; /* how many counters went into the sum */
};

struct formula_values {
    const struct input_value *inputs;
    const double *variables;
};

/* Neither parses nor allocates. A division by zero, or an unknown (NaN) operand, gives NaN. */
double formula_evaluate(const struct formula *formula, const struct formula_values *values);

/* How a result changes when the chosen inputs all double. */
enum growth {
    GROWTH_CONSTANT, /* it has none of them */
    GROWTH_RATIO,    /* it stays */
    GROWTH_SUM,      /* it doubles */
    GROWTH_OTHER,
};

struct formula_shape {
    enum growth growth;
    size_t weight_begin, weight_end; /* private: the steps of a ratio's denominator */
};

struct formula_shape formula_analyse(const struct formula *formula,
                                     bool (*chosen)(const struct input *input));
/* A ratio's denominator: the weight that merges ratios into a sum over a sum. NaN if it has none.
 */
double formula_weight(const struct formula *formula, const struct formula_shape *shape,
                      const struct formula_values *values);
