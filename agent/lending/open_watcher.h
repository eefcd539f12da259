/* A thread that notices which other processes open perf events. Whatever they do, it reports at
 * most 250 a second. The slow setting and removing of kprobes happens there too. */
#pragma once

#include "common/error.h"
#include "common/os/system_ops.h"

struct open_watcher;

/* Watches no CPU yet. The thread inherits the caller's signal mask and affinity. */
int open_watcher_start(const struct system_ops *os, struct open_watcher **out, struct error *err);
void open_watcher_stop(struct open_watcher *watcher); /* accepts NULL */

/* Has it watch these CPUs from now on, and mend what hotplug has broken. Does not wait. */
void open_watcher_aim(struct open_watcher *watcher, const struct cpuset *cpus);
/* On how many CPUs the kernel lets it watch. Accepts NULL. */
int open_watcher_cpus(const struct open_watcher *watcher);

/* Readable while a process waits to be taken. */
int open_watcher_fd(const struct open_watcher *watcher);
/* 0 if none waits. Never blocks. Accepts NULL. */
pid_t open_watcher_take(struct open_watcher *watcher);
