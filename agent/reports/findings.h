/* What a report's numbers say about the job, in plain words. */
#pragma once

#include "agent/reports/job_report.h"

struct finding_rule {
    const char *kind; /* a public name */
    /* Appends a sentence or two if the finding holds, and otherwise nothing. */
    void (*explain)(const struct job_report *report, struct buffer *out);
};

extern const struct finding_rule finding_rules[]; /* closed by a NULL kind */
