#pragma once

#include "agent/reports/job_report.h"

/* Appends the report for people, with its times in the local zone. */
void job_report_format(const struct job_report *report, struct buffer *out);
/* Memory goes by powers of 1,024, as it is asked of a scheduler. */
void report_add_memory_size(struct buffer *out, double bytes);
