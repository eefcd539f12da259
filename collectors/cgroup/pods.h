/* What sets a Kubernetes pod apart from a batch job. */
#pragma once

#include "collectors/cgroup/job_cgroups.h"

/* The kubelet pins containers, and leaves the pod's own folder all CPUs. Call it with those in
 * `pod->cpus`. Returns whether any container is confined to fewer. */
bool pod_narrow_cpus(const struct system_ops *os, struct job_cgroup *pod);
/* Takes the CPUs of batch jobs and of pinned pods away from the pods in the background. */
void pods_give_way(struct found_jobs *jobs);
