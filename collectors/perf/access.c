#include "collectors/perf/access.h"

#include "collectors/perf/kernel_group.h"

#include <stdlib.h>
#include <string.h>

/* Numbers of the kernel's ABI, which older headers lack. */
enum { BIT_SYS_ADMIN = 21, BIT_PERFMON = 38, LAST_MAINLINE_LEVEL = 2 };

static void read_process_status(const struct system_ops *os, struct access_facts *facts)
{
    struct buffer status = { 0 };

    if (!os->read_file(os, "/proc/self/status", 64 * 1024, &status)) {
        const char *field = strstr(buffer_text(&status), "\nCapEff:");
        uint64_t held = field ? strtoull(strchr(field, ':') + 1, NULL, 16) : 0;

        facts->filtered = strstr(buffer_text(&status), "\nSeccomp:\t2") != NULL;
        facts->sys_admin = held >> BIT_SYS_ADMIN & 1;
        facts->capable = facts->sys_admin || held >> BIT_PERFMON & 1;
    }
    buffer_free(&status);
}

static bool is_confined_by_selinux(const struct system_ops *os)
{
    char context[256];
    int64_t enforcing = 0;

    os_read_number(os, &enforcing, "/sys/fs/selinux/enforce");
    os_read_text(os, context, sizeof context, "/proc/self/attr/current");
    return enforcing && !strstr(context, ":unconfined_t:");
}

/* The initial namespace maps every user id to itself. */
static bool is_in_user_namespace(const struct system_ops *os)
{
    char map[64];
    int rc = os_read_text(os, map, sizeof map, "/proc/self/uid_map");

    return rc == -EFBIG || (!rc && !strstr(map, " 4294967295"));
}

struct access_facts access_read_facts(const struct system_ops *os)
{
    struct access_facts facts = { .confined = is_confined_by_selinux(os),
                                  .nested = is_in_user_namespace(os) };
    int64_t level = 0, last_capability = BIT_PERFMON;

    facts.has_perf = !os_read_number(os, &level, "/proc/sys/kernel/perf_event_paranoid");
    facts.paranoid = (int)level;
    os_read_number(os, &last_capability, "/proc/sys/kernel/cap_last_cap");
    facts.capability = last_capability < BIT_PERFMON ? "CAP_SYS_ADMIN" : "CAP_PERFMON";
    read_process_status(os, &facts);
    return facts;
}

int access_probe(const struct system_ops *os, int cpu)
{
    static const struct kernel_event clock = { PERF_TYPE_SOFTWARE,
                                               { PERF_COUNT_SW_CPU_CLOCK },
                                               true };

    return kernel_group_probe(os, &clock, cpu == EVERY_CPU ? 0 : EVERY_TASK, cpu);
}

static enum access_cause blame_seccomp(struct error *err)
{
    error_record(err, EACCES, "a seccomp filter blocks perf_event_open, as containers' do");
    error_remedy(err, "start the container with `--cap-add PERFMON`, or allow "
                      "perf_event_open in its seccomp profile or SystemCallFilter");
    return ACCESS_SECCOMP;
}

static enum access_cause blame_level(const struct access_facts *facts, bool cpu_wide,
                                     struct error *err)
{
    error_record(err, EACCES,
                 "kernel.perf_event_paranoid is %d, at which this kernel forbids all counting "
                 "without CAP_SYS_ADMIN, even with CAP_PERFMON",
                 facts->paranoid);
    if (facts->nested)
        error_remedy(err, "run `sysctl kernel.perf_event_paranoid=%d` on the host",
                     cpu_wide ? 0 : LAST_MAINLINE_LEVEL);
    else if (cpu_wide && !facts->capable)
        error_remedy(err, "run `sysctl kernel.perf_event_paranoid=2` and grant %s, or run as root",
                     facts->capability);
    else
        error_remedy(err, "run `sysctl kernel.perf_event_paranoid=2`, or run as root");
    return ACCESS_PARANOID;
}

static enum access_cause blame_capability(const struct access_facts *facts, bool cpu_wide,
                                          struct error *err)
{
    const char *name = facts->capability;
    int needed = cpu_wide ? 0 : 1;

    error_record(err, EACCES,
                 "kernel.perf_event_paranoid is %d, which forbids counting %s without %s, and %s",
                 facts->paranoid,
                 cpu_wide ? "whole CPUs" : "kernel mode and other users' processes", name,
                 facts->nested    ? "a user namespace's capabilities do not count"
                 : facts->capable ? "the kernel does not honour this process's"
                                  : "this process lacks that capability");
    if (facts->nested)
        error_remedy(err,
                     "run outside the namespace (a rootless container, PrivateUsers=yes), or run "
                     "`sysctl kernel.perf_event_paranoid=%d` on the host",
                     needed);
    else if (facts->capable)
        error_remedy(err,
                     "allow the capability in the security profile, such as AppArmor's, or run "
                     "`sysctl kernel.perf_event_paranoid=%d`",
                     needed);
    else
        error_remedy(err,
                     "grant %s (AmbientCapabilities=%s in systemd), run as root, or run "
                     "`sysctl kernel.perf_event_paranoid=%d`",
                     name, name, needed);
    return ACCESS_CAPABILITY;
}

static enum access_cause blame_selinux(struct error *err)
{
    error_record(err, EACCES, "SELinux confines this process and denies perf_event_open");
    error_remedy(err, "run `ausearch -m avc -c %s | audit2allow -M hpmon && semodule -i hpmon.pp`",
                 program_invocation_short_name);
    return ACCESS_SELINUX;
}

/* Several things answer with the same errno. What tells them apart is whether they also refuse a
 * process its own clock, which every mainline level allows. */
static enum access_cause explain_denial(const struct system_ops *os, int errnum, bool cpu_wide,
                                        struct error *err)
{
    const struct access_facts facts = access_read_facts(os);
    bool refuses_all = access_probe(os, EVERY_CPU) == -errnum;
    bool level_applies = facts.paranoid > (cpu_wide ? 0 : 1);
    bool exempt = facts.capable && !facts.nested;

    if (errnum == EACCES) { /* the only answer of the sysctl and of SELinux */
        if (refuses_all && facts.paranoid > LAST_MAINLINE_LEVEL &&
            !(exempt && facts.sys_admin && (facts.confined || facts.filtered)))
            return blame_level(&facts, cpu_wide, err);
        if (facts.confined && (refuses_all || !level_applies || exempt))
            return blame_selinux(err);
        if (level_applies && !refuses_all)
            return blame_capability(&facts, cpu_wide, err);
    }
    if (refuses_all && facts.filtered && (errnum != ENOSYS || facts.has_perf))
        return blame_seccomp(err);
    if (errnum == ENOSYS) {
        error_record(err, ENOTSUP, "this kernel has no perf_event_open");
        error_remedy(err, "use a kernel built with CONFIG_PERF_EVENTS");
    } else {
        error_record(err, EACCES, "the kernel denies perf_event_open: %s", strerror(errnum));
        error_remedy(err,
                     "look in the audit log for a security module that forbids perf_event_open");
    }
    return ACCESS_OTHER;
}

enum access_cause access_diagnose(const struct system_ops *os, int errnum, bool cpu_wide,
                                  struct error *err)
{
    switch (errnum) {
    case EACCES:
    case EPERM:
    case ENOSYS:
        return explain_denial(os, errnum, cpu_wide, err);
    case ENOENT:
    case EINVAL:
    case ENOTSUP:
        error_record(err, ENOTSUP, "the kernel refuses the event: %s", strerror(errnum));
        return ACCESS_OTHER;
    case EMFILE:
        error_record(err, errnum, "out of file descriptors, of which an event needs one per CPU");
        error_remedy(err, "raise the hard limit (`ulimit -Hn`, or LimitNOFILE in systemd)");
        return ACCESS_DESCRIPTORS;
    default:
        error_record(err, errnum, "perf_event_open fails: %s", strerror(errnum));
        return ACCESS_OTHER;
    }
}

int access_explain(const struct system_ops *os, int errnum, bool cpu_wide, struct error *err)
{
    access_diagnose(os, errnum, cpu_wide, err);
    return error_negative(err->code);
}
