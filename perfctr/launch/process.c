#include "perfctr/launch/process.h"

#include "collectors/perf/access.h"
#include "common/log.h"
#include "groups/counting/per_thread_group.h"

#include <string.h>

bool process_has_ended(const struct system_ops *os, pid_t pid)
{
    char stat[1024];
    int rc = os_read_text(os, stat, sizeof stat, "/proc/%d/stat", pid);

    if (rc)
        return rc == -ENOENT || rc == -ESRCH;

    const char *name_end = strrchr(stat, ')'); /* the name may hold one too */
    return name_end && !strncmp(name_end, ") Z", 3);
}

int process_check(const struct system_ops *os, pid_t pid, struct error *err)
{
    if (process_has_ended(os, pid))
        return error_set(err, ESRCH, "--perfpid: there is no running process %d", pid);

    int rc = kernel_group_probe(os, &task_clock, pid, EVERY_CPU);
    if ((rc != -EACCES && rc != -EPERM) || access_probe(os, EVERY_CPU))
        return 0; /* any other refusal is explained when the counters open */
    error_record(err, EACCES, "--perfpid: this user may not count process %d", pid);
    return error_remedy(err, "run as the process's owner, or with CAP_PERFMON");
}

void process_announce(const struct system_ops *os, pid_t pid)
{
    struct threads threads = { 0 };

    threads_list(&threads, os, pid);
    if (threads.ids.count)
        log_info("counting only process %d: its threads (%zu now), and the children that it starts",
                 pid, threads.ids.count);
    else
        log_info("counting only thread %d, and the threads and children that it starts from now",
                 pid);
    arena_free(&threads.arena);
}
