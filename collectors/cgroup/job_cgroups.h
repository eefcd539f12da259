/* Finds the jobs of Slurm and PBS in the cgroup tree. */
#pragma once

#include "collectors/cgroup/cgroup_tree.h"
#include "collectors/cgroup/job_names.h"
#include "common/error.h"
#include "common/os/system_ops.h"

enum { MAX_JOBS = 1024, JOB_PATH_SIZE = 512 };

struct job_places {
    const char *cgroup_root, *proc_root, *pbs_prefix;
};

struct job_cgroup {
    char name[JOB_ID_SIZE]; /* the id, or a SLUID */
    bool is_sluid;
    char path[JOB_PATH_SIZE];
    int hierarchy; /* inodes compare only within one */
    uint64_t inode;
    uid_t uid; /* where the path gives it; otherwise JOB_NO_UID */
    bool is_confined;
    struct cpuset cpus; /* if it is */
    int cpus_error; /* the errno of a cpuset that cannot be read; the job then seems unconfined */
};

/* Zero it, and set `os`. */
struct job_scan {
    const struct system_ops *os;
    VECTOR(struct job_cgroup) jobs;

    /* Private. */
    struct arena arena;
    struct buffer text;
    bool had_cpusets; /* on cgroup v1 */
};

/* Replaces `jobs`. After a failure the list is incomplete, and says nothing of who has ended. */
int job_scan_run(struct job_scan *scan, const struct job_places *places, struct error *err);
void job_scan_free(struct job_scan *scan);
