/* CPU expressions, such as 0,4-7 or S0:0-3@E:S1:4:1:2. docs/reference/perfctr.md has the grammar.
 * The result depends on the arguments alone, and nothing is printed. */
#pragma once

#include "collectors/cpu/domain.h"

enum { MAX_CPU_EXPRESSION_BYTES = 32768, MAX_CPU_WARNINGS = 8 };

struct cpu_choice {
    struct cpu_sequence chosen;
    /* What was skipped or wrapped around. Only the first few are kept. */
    char warnings[MAX_CPU_WARNINGS][200];
    size_t warning_count;
};

/* If not, the scope's topology may be NULL. */
bool cpu_expression_needs_topology(const char *text, const struct cpu_scope *scope);

/* A bad item or part is skipped with a warning. It is an error if no CPU is left, or more than
 * MAX_CPUS. With `wrap_long_lists`, a list may have more indices than its domain has CPUs. */
int cpu_expression_evaluate(const char *text, const struct cpu_scope *scope, bool wrap_long_lists,
                            struct cpu_choice *choice, struct error *err);
