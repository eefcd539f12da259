/* Decides which counters the agent is to leave to others: by the loans, which it grants on request
 * and to the profilers that it notices, and by LIKWID's lock file. For the measuring thread. */
#pragma once

#include "agent/lending/loans.h"
#include "groups/counting/plan.h"

struct lender {
    struct loans loans;
    bool locked; /* LIKWID's lock file gives a user all counters that no other's job needs */
    uid_t lock_owner;

    /* Private. */
    struct lent lock_claims;
    int wake_fd, inotify_fd, lock_watch;
    unsigned lock_wakes; /* since the last review */
    struct open_watcher *watcher;
};

/* Reads the lock file's owner. Borrows its arguments, the config until the next one comes. The
 * runner must be configured. */
void lender_open(struct lender *lender, const struct system_ops *os, struct runner *runner,
                 const struct config *config);
void lender_configure(struct lender *lender, const struct config *config);
void lender_close(struct lender *lender);
/* Has the kprobes removed, which takes seconds on a large node, without waiting for that. The
 * caller passes the result to open_watcher_stop() when it has nothing more urgent to do. */
struct open_watcher *lender_dismiss_watcher(struct lender *lender);

/* Starts to listen for profilers and the lock file. Returns a descriptor, which it keeps: call
 * lender_attend() when that is readable. */
int lender_listen(struct lender *lender, struct error *err);
void lender_attend(struct lender *lender);
/* Says on which CPUs profilers matter. Say it again after hotplug. */
void lender_watch(struct lender *lender, const struct cpuset *cpus);
int lender_watched_cpus(const struct lender *lender);

/* Once a rotation: finds out what has been given back. */
void lender_review(struct lender *lender);
/* After the rotation's scan, so that no job that it has found begins a rotation on lent CPUs. */
void lender_follow_jobs(struct lender *lender);
struct lent lender_claims(const struct lender *lender);

/* True if the file belongs to a user to whom the agent leaves the counters. */
bool lender_read_lock(const struct lending_settings *settings, uid_t *owner);
