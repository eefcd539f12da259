/* Events that the kernel schedules together, on one CPU. Calls return 0 or -errno. */
#pragma once

#include "collectors/perf/powercap.h"

enum { MAX_GROUP_EVENTS = 32 };

struct kernel_event {
    uint32_t type;
    uint64_t config[3];
    bool user_only; /* only core and software PMUs accept this */
};

extern const struct kernel_event task_clock; /* in user mode */

#define EVERY_TASK ((pid_t)-1)
#define EVERY_CPU (-1)

struct kernel_target {
    pid_t pid; /* with the threads and children that it starts; 0 is the caller */
    int cpu;
    bool start_on_exec;
    bool alone; /* without those threads and children */
};

/* What happened since the previous read. */
struct kernel_delta {
    uint64_t enabled_ns, running_ns;
    uint64_t counts[MAX_GROUP_EVENTS];
};

void kernel_delta_add(struct kernel_delta *sum, const struct kernel_delta *part, size_t events);

/* Zeroed means closed. */
struct kernel_group {
    size_t count;
    int fds[MAX_GROUP_EVENTS];
    struct kernel_delta total;
    struct powercap_group files; /* instead of descriptors, for events of POWERCAP_TYPE */
};

/* Opens the group switched off. On failure nothing stays open. */
int kernel_group_open(struct kernel_group *group, const struct system_ops *os,
                      const struct kernel_event *events, size_t count,
                      const struct kernel_target *target);
/* Adds a member, also to a group that runs. Reads then give its count after the others'. */
int kernel_group_add(struct kernel_group *group, const struct system_ops *os,
                     const struct perf_event_attr *attr, pid_t pid, int cpu);
/* Closes all but the first `count` events, which go on counting. */
void kernel_group_shorten(struct kernel_group *group, const struct system_ops *os, size_t count);
int kernel_group_switch(struct kernel_group *group, const struct system_ops *os, bool on);
/* -ESTALE: the kernel has dissolved the group, as it does when its CPU goes offline.
 * -ERANGE: a count stepped back, so this delta is unknown; the next will be good.
 * -EAGAIN: the kernel does not give the counts just now; the next delta will include them. */
int kernel_group_read(struct kernel_group *group, const struct system_ops *os,
                      struct kernel_delta *delta);
void kernel_group_close(struct kernel_group *group, const struct system_ops *os);

/* Whether the kernel lets one event be opened. */
int kernel_group_probe(const struct system_ops *os, const struct kernel_event *event, pid_t pid,
                       int cpu);
/* Opens the events, lets them count for a moment and closes them. The kernel checks a group
 * against an empty PMU, so one that opens may still never run: that gives -EBUSY. */
int kernel_group_try(const struct system_ops *os, const struct kernel_event *events, size_t count,
                     const struct kernel_target *target);

/* Lifts the soft limit on descriptors to the hard one: each event needs one per CPU. */
void raise_descriptor_limit(void);
