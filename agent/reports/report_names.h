/* The names by which people ask for a job: 15, 13_2, 12[3].server, a pod, or namespace/pod. */
#pragma once

#include "agent/reports/job_report.h"

enum { REPORT_NAME_MAX_LENGTH = 250, REPORT_MAX_KEYS = 3 };

struct report_query {
    char name[REPORT_NAME_MAX_LENGTH + 1];
    uid_t uid; /* of who asks */
};

int report_name_check(const char *name, struct error *err);

/* A number that is the same for all ways to write one name. */
uint64_t report_name_key(const char *name);
/* The keys of the names that the report answers to. Returns how many. */
size_t report_keys(const struct job_report *report, uint64_t keys[REPORT_MAX_KEYS]);

bool report_query_may_read(const struct report_query *query, uid_t owner);
/* Whether the job has that name, and the user may read its report. */
bool report_query_names(const struct report_query *query, const struct job_identity *job);
bool report_query_matches(const struct report_query *query, const struct job_report *report);
