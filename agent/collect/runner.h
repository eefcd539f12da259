/* Runs the collectors on workers, and knows how each fares. It outlives plans and configs, so that
 * a reload neither waits for a hung collector nor leaves another thread hanging. */
#pragma once

#include "agent/collect/job_scans.h"

enum { ALL_COLLECTORS = (1 << COLLECTOR_KIND_COUNT) - 1 };

struct runner {
    const struct config *config;
    struct task tasks[MAX_COLLECTORS]; /* by row of the table */
    struct error root_fault; /* of the config; its code is 0 without one, or once it is logged */

    /* Private. */
    const struct system_ops *os;
    unsigned kinds;
    bool is_paused;
    int64_t read_at_ns, poll_at_ns, discover_at_ns, scan_patience_ns;
    struct collection discovery; /* looks for the devices of the collectors that have no thread */
    struct job_scans scans;
    int logged_gpus;
};

/* Refuses the name of a collector that does not exist. */
int runner_check_config(const struct config *config, struct error *err);

/* `kinds` has a bit for each kind of collector to run. The runner must not be moved. */
void runner_open(struct runner *runner, const struct system_ops *os, unsigned kinds);
/* Borrows the config, which counts from the next runner_schedule() on. */
void runner_configure(struct runner *runner, const struct config *config);
/* If a GPU's driver still hangs, the process will end without the exit handlers of its library. */
void runner_close(struct runner *runner);

/* A pause lets go of the drivers, so that a GPU can be reset or its driver replaced. */
void runner_pause(struct runner *runner);
void runner_resume(struct runner *runner);

/* As a rotation begins: has the collectors read at that time. */
void runner_schedule(struct runner *runner, int64_t at_ns);
/* runner_poll() is due at this time, which is INT64_MAX while nothing is under way, and whenever
 * the descriptor is readable. That is the same from the runner's opening to its closing. */
int64_t runner_deadline(const struct runner *runner);
int runner_fd(const struct runner *runner);
/* Takes the steps that lead up to a reading, such as opening a driver, and follows the changes of
 * the jobs. It never waits. True if task_result() of the jobs' task has a new list.
 *
 * A job that is gone is listed until this or runner_collect() has given it once. Between rotations
 * the usage is fresh only of the jobs that have changed. */
bool runner_poll(struct runner *runner);
/* Where two rotations meet: brings the tasks up to date. It waits only for the scan for jobs, for
 * half a second at most, and not again while that scan hangs. */
void runner_collect(struct runner *runner);
/* That scan alone. The next runner_poll() gives its result too. */
void runner_scan_jobs(struct runner *runner);
/* Whether a job may have changed before that time, and runner_poll() has yet to tell of it. */
bool runner_is_behind(const struct runner *runner, int64_t since_ns);
/* Logs lasting failures and recoveries, each once. */
void runner_log(struct runner *runner);
/* For commands: opens the runner, has everything read once, waits no longer than that, and
 * collects. */
void runner_read_once(struct runner *runner, const struct system_ops *os,
                      const struct config *config, unsigned kinds, int64_t patience_ns);

/* The task of that kind which follows `task`, or the first after NULL. NULL at the end. */
struct task *runner_next(const struct runner *runner, const struct task *task,
                         enum collector_kind kind);

#define RUNNER_FOR_EACH(item, runner, kind)                                                        \
    for (struct task * (item) = NULL; ((item) = runner_next(runner, item, kind));)
