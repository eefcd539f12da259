#pragma once

#include "agent/reports/job_report.h"

/* Appends the report for people, with its times in the local zone. */
void job_report_format(const struct job_report *report, struct buffer *out);
