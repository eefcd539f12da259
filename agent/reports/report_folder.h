/* The folder in which reports outlast the agent: a file each. Every call may wait for the disk. */
#pragma once

#include "agent/reports/job_report.h"

#include <limits.h>

enum { REPORT_NAME_SIZE = NAME_MAX + 1 };

struct report_folder {
    char path[PATH_MAX];
    int fd; /* holds the lock; -1 while closed */
};

/* Takes over the report's memory if it returns true. False means that memory ran out. */
typedef bool report_visitor(void *context, const char *name, struct job_report *report);

/* Makes and locks the folder, and visits its reports. Files that it cannot read are logged, and
 * left as they are. Close it also after a failure. */
int report_folder_open(struct report_folder *folder, const char *path, report_visitor *visit,
                       void *context, struct error *err);
void report_folder_close(struct report_folder *folder);

void report_folder_name(const struct job_report *report, char name[REPORT_NAME_SIZE]);
/* Whether we write files of this name: a report, or the draft that a crash may leave. */
bool report_folder_owns(const char *name);
/* Replaces the file as a whole, or not at all. */
int report_folder_write(const struct report_folder *folder, const char *name,
                        const struct job_report *report, struct error *err);
void report_folder_remove(const struct report_folder *folder, const char *name);
