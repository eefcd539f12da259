/* Which of the archive's reports have a name, so that none need be in memory. The file index-N has
 * the records of the 4,096 reports from number 4,096 N on. Records only point: whoever follows one
 * must check the report. Every call may wait for the disk, and returns 0 or -errno. */
#pragma once

#include "agent/reports/report_names.h"

enum { REPORTS_PER_INDEX = 4096 };

struct index_record {
    uint64_t key;
    uint32_t number; /* of the report */
    uint32_t uid;
};

/* Returns how many records the report has. */
size_t index_records_of(const struct job_report *report, uint32_t number,
                        struct index_record records[REPORT_MAX_KEYS]);

int report_index_add(const char *folder, const struct job_report *report, uint32_t number);
/* These three act on the file that has the records of that number. */
int report_index_sync(const char *folder, uint32_t number);
int report_index_remove(const char *folder, uint32_t number);
/* In the order in which they were added. */
int report_index_read(const char *folder, uint32_t number, struct buffer *records);
