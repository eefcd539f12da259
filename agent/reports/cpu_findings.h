/* The findings about how a job used its CPUs. Each is as `explain` in struct finding_rule. */
#pragma once

#include "agent/reports/job_report.h"

bool explain_low_cpu_use(const struct job_report *report, struct buffer *out);
bool explain_idle_cpus(const struct job_report *report, struct buffer *out);
bool explain_slow_socket(const struct job_report *report, struct buffer *out);
bool explain_imbalance(const struct job_report *report, struct buffer *out);
bool explain_scalar_code(const struct job_report *report, struct buffer *out);
bool explain_topdown(const struct job_report *report, struct buffer *out);
