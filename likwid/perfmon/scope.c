#include "likwid/perfmon/scope.h"

#include "collectors/perf/access.h"
#include "collectors/perf/kernel_group.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* With the flag for cgroups, the number in LIKWID_PERF_PID would be no process at all. */
static int check_flags(struct error *err)
{
    const char *text = getenv("LIKWID_PERF_FLAGS");

    if (!text || !(strtoul(text, NULL, 16) & PERF_FLAG_PID_CGROUP))
        return 0;
    error_record(err, ENOTSUP, "LIKWID_PERF_FLAGS asks for a cgroup, which cannot be counted");
    return error_remedy(err, "unset the variable, and name a process in LIKWID_PERF_PID");
}

static int check_whole_cpus(const struct perfmon *state, struct error *err)
{
    const struct system_ops *os = state->machine->os;
    int rc = access_probe(os, state->cpus[0]);

    if (rc != -EACCES && rc != -EPERM)
        return 0; /* any other refusal is explained when the counters open */
    rc = access_explain(os, -rc, true, err);
    if (access_probe(os, EVERY_CPU))
        return rc;

    const struct error plain = *err;
    return error_remedy(err, "set LIKWID_PERF_PID=0 to count this process alone, or %s",
                        plain.remedy);
}

static int check_process(const struct system_ops *os, pid_t process, struct error *err)
{
    int rc = kernel_group_probe(os, &task_clock, process, EVERY_CPU);

    if (rc == -ESRCH && getpgid(process) < 0) /* else only its first thread has ended */
        return error_set(err, ESRCH, "LIKWID_PERF_PID: there is no process %d", process);
    if ((rc != -EACCES && rc != -EPERM) || access_probe(os, EVERY_CPU))
        return 0;
    error_record(err, EACCES, "LIKWID_PERF_PID: this user may not count process %d", process);
    return error_remedy(err, "run as the process's owner, or with CAP_PERFMON");
}

int perfmon_choose_scope(const struct perfmon *state, pid_t *process, struct error *err)
{
    const char *text = getenv("LIKWID_PERF_PID");
    uint64_t number;
    int rc = check_flags(err);

    *process = EVERY_TASK;
    if (rc)
        return rc;
    if (!text || !*text || !strcmp(text, "-1"))
        return check_whole_cpus(state, err);
    if (!text_to_u64(text, 10, &number) || number > INT_MAX) {
        error_record(err, EINVAL, "LIKWID_PERF_PID is \"%.40s\"", text);
        return error_remedy(err, "give a process id in decimal, or 0 for this process");
    }
    *process = number ? (pid_t)number : getpid();
    return check_process(state->machine->os, *process, err);
}
