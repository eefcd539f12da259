#include "collectors/access.h"

#include <string.h>

static bool has_seccomp_filter(const struct host *host)
{
    struct buffer status = { 0 };
    bool filtered = !host->read_file(host, "/proc/self/status", 64 * 1024, &status) &&
                    strstr(buffer_text(&status), "\nSeccomp:\t2");

    buffer_free(&status);
    return filtered;
}

static int explain_paranoia(const struct host *host, bool cpu_wide, struct error *err)
{
    int64_t level = 0, needed = cpu_wide ? 0 : 1;

    if (host_read_number(host, &level, "/proc/sys/kernel/perf_event_paranoid") || level <= needed) {
        error_record(err, EACCES, "the kernel denies perf_event_open");
        return error_remedy(err, "look for a security module, such as SELinux, that forbids it");
    }
    if (level > 2) { /* a distribution's own level, at which CAP_PERFMON is not enough */
        error_record(err, EACCES, "kernel.perf_event_paranoid is %d, which forbids all counting",
                     (int)level);
        return error_remedy(err, "run `sysctl kernel.perf_event_paranoid=2`%s, or run as root",
                            cpu_wide ? " and grant CAP_PERFMON" : "");
    }
    error_record(err, EACCES, "kernel.perf_event_paranoid is %d, which forbids counting %s",
                 (int)level, cpu_wide ? "whole CPUs" : "kernel mode and other users' processes");
    return error_remedy(err,
                        "grant CAP_PERFMON, run as root, or run "
                        "`sysctl kernel.perf_event_paranoid=%d`",
                        (int)needed);
}

int access_explain(const struct host *host, int errnum, bool cpu_wide, struct error *err)
{
    if ((errnum == EPERM || errnum == ENOSYS) && has_seccomp_filter(host)) {
        error_record(err, EACCES, "a seccomp filter blocks perf_event_open, as containers' do");
        return error_remedy(err, "start the container with `--cap-add PERFMON`, or allow "
                                 "perf_event_open in its seccomp profile or SystemCallFilter");
    }
    switch (errnum) {
    case EACCES:
    case EPERM:
        return explain_paranoia(host, cpu_wide, err);
    case ENOSYS:
        error_record(err, ENOTSUP, "this kernel has no perf_event_open");
        return error_remedy(err, "use a kernel built with CONFIG_PERF_EVENTS");
    case ENOENT:
    case EINVAL:
    case ENOTSUP:
        return error_set(err, ENOTSUP, "the kernel refuses the event: %s", strerror(errnum));
    case EMFILE:
        error_record(err, errnum, "out of file descriptors, of which an event needs one per CPU");
        return error_remedy(err, "raise the hard limit (`ulimit -Hn`, or LimitNOFILE in systemd)");
    default:
        return error_set(err, errnum, "perf_event_open fails: %s", strerror(errnum));
    }
}
