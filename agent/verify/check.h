/* One claim about one piece of work, and the verdict on it. */
#pragma once

#include "agent/verify/bench.h"

enum outcome {
    OUTCOME_PASS,
    OUTCOME_FAIL,
    OUTCOME_BLOCKED, /* the CPU may well give the metric, but it could not be measured now */
    OUTCOME_SKIPPED, /* the CPU cannot give it */
    OUTCOME_COUNT
};

struct check {
    const char *work, *metric;
    enum outcome outcome;
    double expected, measured; /* the second is NaN where there is no value */
    double tolerance;
    double background;          /* what other programs added, and was taken off `measured` */
    const struct error *reason; /* or NULL */
};

static inline double check_error(const struct check *check)
{
    return check->measured / check->expected - 1;
}

/* Gives a verdict to a check that has its names, `expected` and `tolerance`. */
void check_judge(struct check *check, struct result result, double background);
/* The same for one that cannot be measured. */
void check_dismiss(struct check *check, struct status why);
