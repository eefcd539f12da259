/* The jobs as a collector: their cgroups, and what their processes tell. */
#pragma once

#include "collectors/cgroup/job_cgroups.h"

struct found_job {
    struct job_cgroup cgroup; /* with the owner, as far as that is known */
    char id[JOB_ID_SIZE];
    bool is_named; /* `id` is not just a SLUID that stands in for it */
};

/* The collection's result. */
struct found_jobs {
    struct found_job *items;
    size_t count, capacity;
};

/* A requeued job has its old name and a new folder. One that is being set up or torn down may show
 * in another hierarchy of cgroup v1 for a moment. */
bool job_cgroups_match(const struct job_cgroup *a, const struct job_cgroup *b);
