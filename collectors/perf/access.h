/* Why the kernel refuses to count, and what would change its mind. */
#pragma once

#include "common/error.h"
#include "common/os/system_ops.h"

enum access_cause {
    ACCESS_GRANTED,
    ACCESS_SECCOMP,
    ACCESS_PARANOID,   /* a distribution's own level, at which CAP_PERFMON is not enough */
    ACCESS_CAPABILITY, /* the level asks for one, and it is missing or void */
    ACCESS_SELINUX,
    ACCESS_DESCRIPTORS,
    ACCESS_OTHER,
};

/* What has a say in this process's calls. A fact that cannot be read is false. */
struct access_facts {
    bool has_perf;          /* the kernel has perf_event_open, and so `paranoid` */
    int paranoid;           /* kernel.perf_event_paranoid */
    bool filtered;          /* by seccomp, which may well allow the call */
    bool confined;          /* by an enforcing SELinux */
    bool nested;            /* in a user namespace, whose capabilities perf ignores */
    bool capable;           /* has `capability`, or the stronger CAP_SYS_ADMIN */
    bool sys_admin;         /* has CAP_SYS_ADMIN */
    const char *capability; /* the least one that this kernel accepts */
};

struct access_facts access_read_facts(const struct system_ops *os);
/* Opens and closes the least demanding event there is: the user-mode clock of a whole CPU or, for
 * EVERY_CPU, of the caller. Returns 0 or -errno. */
int access_probe(const struct system_ops *os, int cpu);

/* Explains a failed perf_event_open. The error's code is EACCES for every kind of refusal by
 * policy, ENOTSUP where the hardware or the kernel cannot count the event, and else `errnum`. */
enum access_cause access_diagnose(const struct system_ops *os, int errnum, bool cpu_wide,
                                  struct error *err);
/* The same, returning the error's -code. */
int access_explain(const struct system_ops *os, int errnum, bool cpu_wide, struct error *err);
