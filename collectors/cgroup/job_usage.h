/* The accounts that the kernel keeps for a job's cgroup, in version 1 or 2. */
#pragma once

#include "collectors/cgroup/job_cgroups.h"

/* Zero it, and set the first four before each scan. */
struct usage_reader {
    struct job_scan *scan;
    const char *sys_root, *proc_root;
    bool knows_node_kills; /* to false */

    /* Private. */
    struct {
        double major;
        bool is_stacked;
    } drivers[16];
    size_t driver_count;
    double node_kills;
};

/* Brings `usage` up to date, and says whether the CPU time could be read. A total or a limit that
 * cannot be read keeps its last value. What changes only by a write is read only `in_full`. */
bool job_read_usage(struct usage_reader *reader, struct job_cgroup *job, bool in_full);
void job_read_cpu_time(struct usage_reader *reader, struct job_cgroup *job);

/* On version 2 a parent's CPU time includes that of its removed children. Zero it. */
struct removed_account {
    char parent[JOB_PATH_SIZE];
    double cpu_seconds;
};

/* After each scan. Completes the CPU time of a job that went before its end could be read, if it is
 * the only such job, and the others are few and quiet enough to be told apart from it. */
void job_settle_removed(struct usage_reader *reader, struct removed_account *account,
                        struct found_jobs *jobs, int64_t now_ns);
