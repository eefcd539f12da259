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

/* Fills an empty list with the threads of a process. It stays empty for an id that names no process
 * but one of its later threads, and where /proc does not tell. */
int threads_list(struct threads *threads, const struct system_ops *os, pid_t pid);
bool threads_include(const struct threads *threads, const struct threads *others);

/* Zeroed means closed. */
struct per_thread_group {
    struct kernel_group first; /* its count tells whether the per-thread group is open */
    struct kernel_group *others;
    size_t other_count;
    struct kernel_delta *gathered; /* with others: kept while one of them cannot be read */
};

/* With no threads, it opens the target alone. A thread that has ended is passed over. */
int per_thread_group_open(struct per_thread_group *per_thread, const struct system_ops *os,
                          const struct kernel_event *events, size_t count,
                          const struct kernel_target *target, const struct threads *threads);
int per_thread_group_switch(struct per_thread_group *per_thread, const struct system_ops *os,
                            bool on);
/* Adds up counts and times. */
int per_thread_group_read(struct per_thread_group *per_thread, const struct system_ops *os,
                          struct kernel_delta *delta);
void per_thread_group_close(struct per_thread_group *per_thread, const struct system_ops *os);
