#include "agent/lending/job_owners.h"

#include "collectors/cgroup/job_cgroups.h"

#include <string.h>
#include <sys/param.h>

/* After a burst, a scan serves this many times as long as it took, which bounds what borrowers can
 * cost. */
enum { REST_FACTOR = 20 };
#define BURST_NS (50 * NS_PER_MS)

void job_owners_refresh(struct job_owners *owners, uid_t uid)
{
    const struct system_ops *os = owners->os;
    int64_t start_ns = os_now_ns(os);

    if (uid == 0 || start_ns < owners->next_scan_ns)
        return;
    runner_scan_jobs(owners->runner);
    owners->next_scan_ns = MAX(owners->next_scan_ns, start_ns - REST_FACTOR * BURST_NS) +
                           REST_FACTOR * (os_now_ns(os) - start_ns);
}

int job_owners_withhold(const struct job_owners *owners, uid_t uid, const char *own_job,
                        struct cpuset *cpus, struct error *err)
{
    const struct task *scan = runner_next(owners->runner, NULL, COLLECTS_JOBS);
    const struct found_jobs *jobs = task_result(scan);

    if (uid == 0 || scan->state == TASK_OFF)
        return 0;
    if (!jobs) {
        *cpus = (struct cpuset){ 0 };
        if (task_has_error(scan))
            *err = scan->reason;
        else
            error_record(err, ETIMEDOUT, "the scan for jobs has not finished");
        return error_prefix(err, "cannot tell whose jobs run here");
    }
    VECTOR_FOR_EACH(job, jobs) {
        if (job->uid == uid || job->is_gone || job->is_background ||
            (job->is_pod && !strcmp(job->name, own_job)))
            continue;
        if (job->is_confined)
            cpuset_subtract(cpus, &job->cpus);
        else
            *cpus = (struct cpuset){ 0 };
    }
    return 0;
}
