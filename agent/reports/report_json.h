/* A job's report as JSON: one form for the files, the socket and `hpmon job --json`. New members
 * keep the version, since a reader skips what it does not know. */
#pragma once

#include "agent/reports/job_report.h"

enum { JOB_REPORT_VERSION = 1, JOB_REPORT_MAX_BYTES = 4 << 20 };

int job_report_encode(const struct job_report *report, struct buffer *out, struct error *err);
/* The bytes may be anything. -ENOTSUP: a later version. -EBADMSG: no report. Free the report also
 * after a failure. */
int job_report_decode(struct job_report *report, const char *bytes, size_t length,
                      struct error *err);
