/* What a report's numbers say about the job, in plain words. */
#pragma once

#include "agent/reports/job_report.h"

struct finding_rule {
    const char *kind;    /* a public name */
    const char *subject; /* as the text names it, if it was not checked */
    /* Appends a sentence or two if the finding holds. False if the report lacks the figures to
     * tell. */
    bool (*explain)(const struct job_report *report, struct buffer *out);
    bool is_for_brief_jobs;
};

extern const struct finding_rule finding_rules[]; /* closed by a NULL kind */

/* Such a job is mostly its own start, and gets no advice. */
bool job_report_is_brief(const struct job_report *report);
/* Appends the finding, if it holds. False if it was not checked. */
bool finding_explain(const struct finding_rule *rule, const struct job_report *report,
                     struct buffer *out);
