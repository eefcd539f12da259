/* Finds a batch system whose daemon runs, and whose jobs the agent could not see. */
#include "agent/doctor/checks.h"

#include "collectors/cgroup/job_cgroups.h"
#include "common/text.h"

#include <string.h>

static const struct {
    const char *daemon, *remedy;
} systems[SYSTEM_COUNT] = {
    [SYSTEM_SLURM] = { "slurmd", "in slurm.conf, set ProctrackType=proctrack/cgroup and "
                                 "TaskPlugin=task/cgroup" },
    [SYSTEM_PBS] = { "pbs_mom", "enable PBS's cgroup hook, and set jobs.pbs_prefix to its "
                                "cgroup_prefix" },
    [SYSTEM_KUBERNETES] = { "kubelet", "leave the kubelet's cgroupsPerQOS on" },
};

static enum job_system find_unseen_system(const struct system_ops *os, const char *proc_root,
                                          const struct found_jobs *jobs)
{
    enum job_system unseen = SYSTEM_COUNT;
    struct arena arena = { 0 };
    struct names pids = { 0 };
    char name[32];

    os->list_folder(os, proc_root, &arena, &pids);
    VECTOR_FOR_EACH(pid, &pids) {
        if (!text_is_digits(*pid) ||
            os_read_text(os, name, sizeof name, "%s/%s/comm", proc_root, *pid))
            continue;
        for (enum job_system system = 0; system < SYSTEM_COUNT; system++)
            if (!jobs->has_tree[system] && !strcmp(name, systems[system].daemon))
                unseen = system;
    }
    arena_free(&arena);
    return unseen;
}

enum finding_level doctor_check_job_trees(const struct doctor *d, const struct found_jobs *jobs,
                                          struct error *text)
{
    const struct job_settings *settings = &d->config->jobs;
    enum job_system system = find_unseen_system(d->os, settings->proc_root, jobs);

    if (system == SYSTEM_COUNT)
        return FINDING_OK;
    error_record(text, 0, "%s runs, but %s has no tree for its jobs", systems[system].daemon,
                 settings->cgroup_root);
    error_remedy(text, "if that lasts while a job runs, %s; in a container, check jobs.cgroup_root",
                 systems[system].remedy);
    return FINDING_WARNING;
}
