/* One kernel group on each of a process's threads, used as if it were one. An event counts only the
 * thread that it was opened on and those that start later, so those that exist each need their own.
 * Calls return 0 or -errno, as those of a kernel group do. */
#pragma once

#include "collectors/perf/kernel_group.h"

/* Zeroed means empty. */
struct threads {
    VECTOR(pid_t) ids;
    struct arena arena;
};

/* Replaces the list with the threads of a process. It is empty for an id that names no process but
 * one of its later threads, and where /proc does not tell. */
int threads_list(struct threads *threads, const struct host *host, pid_t pid);
bool threads_include(const struct threads *threads, const struct threads *others);

/* Zeroed means closed. */
struct crew {
    struct kernel_group first; /* its count tells whether the crew is open */
    struct kernel_group *others;
    size_t other_count;
    struct kernel_delta *gathered; /* with others: kept while one of them cannot be read */
};

/* With no threads, it opens the target alone. A thread that has ended is passed over. */
int crew_open(struct crew *crew, const struct host *host, const struct kernel_event *events,
              size_t count, const struct kernel_target *target, const struct threads *threads);
int crew_switch(struct crew *crew, const struct host *host, bool on);
/* Adds up counts and times. */
int crew_read(struct crew *crew, const struct host *host, struct kernel_delta *delta);
void crew_close(struct crew *crew, const struct host *host);
