/* The reports of running and past jobs. The measuring thread adds to them and answers from memory;
 * a thread of the store's own keeps the folder up to date. */
#pragma once

#include "agent/reports/job_report.h"
#include "config/config.h"

#include <limits.h>

/* How often a running job's file is written, and thus what a crash can lose. */
enum { ROTATIONS_PER_WRITE = 30 };

struct report_store;

/* The config's folder, or the one in systemd's state folder. NULL: reports stay in memory. */
const char *report_store_folder(const struct config *config, char path[PATH_MAX]);

/* Has the folder read, if there is one, and waits a second for that at most. One that cannot be
 * used is logged, and reports then stay in memory. The thread inherits the caller's affinity. */
int report_store_open(const struct system_ops *os, const struct config *config,
                      struct report_store **out, struct error *err);
/* Writes what is unwritten, running jobs included, unless the disk hangs. Accepts NULL. */
void report_store_close(struct report_store *store);

/* Applies when the next job ends. */
void report_store_keep(struct report_store *store, size_t count);

struct job_observer report_store_observer(struct report_store *store);
/* Appends, as JSON, the latest run with that id among those that the user may read. */
int report_store_answer(struct report_store *store, const char *id, uid_t uid, struct buffer *out,
                        struct error *err);
