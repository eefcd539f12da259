/* Whose processes are on a GPU. */
#pragma once

#include "collectors/cgroup/job_cgroups.h"
#include "collectors/gpu/gpu.h"

enum { GPU_USER_LIMIT = 16 }; /* further jobs are not noted: the GPU is shared anyway */

/* Zeroed means unknown. */
struct gpu_users {
    bool is_known;
    bool has_outsider; /* a process that is in no job */
    size_t count;
    char jobs[GPU_USER_LIMIT][JOB_ID_SIZE]; /* as their cgroups are named, each once */
};

/* Reads each process's cgroups. That takes a lock of the kernel's which may be held for long, so it
 * is not for the measuring thread. `text` is room to work in. */
void gpu_users_find(struct gpu_users *users, const struct gpu_processes *processes,
                    const struct system_ops *os, const struct job_places *places,
                    struct buffer *text);
bool gpu_users_have(const struct gpu_users *users, const char *job);
