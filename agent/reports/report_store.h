/* The reports of running and past jobs. The measuring thread adds to them and answers requests, and
 * never waits for the disk: a thread of the store's own does. */
#pragma once

#include "agent/reports/job_report.h"
#include "config/config.h"

#include <limits.h>

/* How often a running job's file is written, and thus what a crash can lose. */
enum { ROTATIONS_PER_WRITE = 30 };

struct report_store;

/* The config's folder, or the one in systemd's state folder. NULL: reports stay in memory. */
const char *report_store_folder(const struct config *config, char path[PATH_MAX]);

/* Has the folder read, if there is one, and does not wait for that. One that cannot be used is
 * logged, and reports then stay in memory. The thread inherits the caller's affinity. */
int report_store_open(const struct system_ops *os, const struct config *config,
                      struct report_store **out, struct error *err);
/* Writes what is unwritten, running jobs included, unless the disk hangs. Accepts NULL. */
void report_store_close(struct report_store *store);

/* Takes the limits, and not the folder. */
void report_store_limit(struct report_store *store, const struct report_settings *limits);

struct job_observer report_store_observer(struct report_store *store);

struct report_request {
    const char *name; /* as report_names.h has them */
    uid_t uid;
    int64_t since_ns; /* when it came, on the real monotonic clock */
    int64_t cpu_ns;   /* is set to what the store's thread has spent on it */
};

/* Appends, as JSON, the latest run with that name among those that the user may read.
 * -EINPROGRESS: the disk is being asked, so call again soon. That ends within seconds. */
int report_store_answer(struct report_store *store, struct report_request *request,
                        struct buffer *out, struct error *err);
