/* What it takes to divide a CPU among the jobs that share it: which cgroups belong to which job,
 * and how long each CPU has been busy. No cgroup is listed while no CPU is shared. */
#pragma once

#include "common/arena.h"
#include "common/cpuset.h"

#include <math.h>

struct job_cgroup;
struct job_places;
struct job_scan;

/* The kernel's samples name a task's own cgroup, which may lie deep inside its job's. */
struct job_member {
    uint64_t cgroup, job; /* inodes */
    uint64_t departure;   /* 0 while it exists; else how many had gone with it */
    bool is_seen;         /* in this scan */
    bool is_unchanged;    /* a job's own cgroup, whose members were not listed anew */
};

/* Zeroed means that no CPU is shared. */
struct cpu_sharing {
    struct cpuset cpus;                /* that several jobs hold, not counting background pods */
    VECTOR(struct job_member) members; /* by cgroup; also the latest ones that are gone */
    VECTOR(double) busy_seconds;       /* by CPU */
    bool has_members;                  /* they are all known, and samples name them */
    struct cpuset divided;             /* that several jobs hold, of any kind; not copied */

    /* Private. */
    struct cpuset touched;
    uint64_t departures;
};

/* After each scan, before the watches of the jobs that have changed are swept. */
void cpu_sharing_update(struct cpu_sharing *sharing, struct job_scan *scan,
                        const struct job_places *places);
/* Whether the job shares a CPU, or did so until this scan, whose holders have changed. */
bool cpu_sharing_has_touched(const struct cpu_sharing *sharing, const struct job_cgroup *job);
/* False when memory runs out. */
bool cpu_sharing_copy(struct cpu_sharing *to, struct arena *arena, const struct cpu_sharing *from);

/* The inode of the job that the cgroup belongs or belonged to, or 0. */
uint64_t cpu_sharing_job_of(const struct cpu_sharing *sharing, uint64_t cgroup);

/* Since the boot. NaN: unknown. */
static inline double cpu_sharing_busy_seconds(const struct cpu_sharing *sharing, int cpu)
{
    return (size_t)cpu < sharing->busy_seconds.count ? sharing->busy_seconds.items[cpu]
                                                     : (double)NAN;
}
