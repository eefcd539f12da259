#include "collectors/cgroup/pods.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

struct containers {
    const struct system_ops *os;
    const struct job_cgroup *pod;
    struct cpuset cpus;
};

/* The sandbox and the runtime's monitor keep all CPUs beside a pinned container, and only sleep. */
static void visit_container(void *context, const char *name, uint64_t inode)
{
    struct containers *containers = context;
    const struct job_cgroup *pod = containers->pod;
    char path[JOB_PATH_SIZE + NAME_MAX + 1];
    struct cpuset cpus;

    (void)inode;
    snprintf(path, sizeof path, "%s/%s", pod->path, name);
    if (!cgroup_read_cpus(containers->os, (enum cgroup_hierarchy)pod->hierarchy, path, &cpus) &&
        !cpuset_equal(&cpus, &pod->cpus))
        cpuset_unite(&containers->cpus, &cpus);
}

bool pod_narrow_cpus(const struct system_ops *os, struct job_cgroup *pod)
{
    struct containers containers = { os, pod };

    os->visit_subfolders(os, pod->path, visit_container, &containers);
    if (!cpuset_count(&containers.cpus))
        return false;
    pod->cpus = containers.cpus;
    pod->is_confined = true;
    return true;
}

static struct cpuset cpus_of(const struct job_cgroup *job)
{
    struct cpuset cpus = job->cpus;

    if (!job->is_confined)
        memset(&cpus, 0xff, sizeof cpus);
    return cpus;
}

void pods_give_way(struct found_jobs *jobs)
{
    struct cpuset taken = { 0 };

    VECTOR_FOR_EACH(job, jobs) {
        struct cpuset cpus = cpus_of(job);

        if ((!job->is_pod || job->is_pinned) && !job->is_dormant && !job->is_gone &&
            !job->cpus_error)
            cpuset_unite(&taken, &cpus);
    }
    VECTOR_FOR_EACH(pod, jobs) {
        if (!pod->is_background)
            continue;
        pod->cpus = cpus_of(pod);
        pod->is_confined = true;
        cpuset_subtract(&pod->cpus, &taken);
    }
}
