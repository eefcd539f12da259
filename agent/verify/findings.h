/* What `hpmon verify` prints: a line for each check as it ends, and a verdict on them all. */
#pragma once

#include "agent/verify/check.h"

#include <stdio.h>

enum { EXIT_INCOMPLETE = 3 };

struct findings {
    FILE *lines; /* standard error, where JSON takes standard output */
    bool is_json;
    struct json_t *checks; /* NULL without JSON, or once memory has run out */
    int outcomes[OUTCOME_COUNT];

    /* Of the checks that come next. */
    int cpu;
    const char *core_type;
    size_t step, steps;
    bool per_task;
};

void findings_open(struct findings *findings, bool json);
void findings_begin_cpu(struct findings *findings, int cpu, const char *core_type, size_t steps);
void findings_add(struct findings *findings, const struct check *check);
/* Prints the verdict and frees all. `problem`, or NULL, is what ended the checks early. Returns
 * the exit status, or -errno. */
int findings_close(struct findings *findings, const struct error *problem, struct error *err);
