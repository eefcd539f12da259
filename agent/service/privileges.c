#include "agent/service/privileges.h"

#include "common/log.h"

#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef CAP_PERFMON
#define CAP_PERFMON 38
#endif

static bool kernel_has(unsigned long capability)
{
    return prctl(PR_CAPBSET_READ, capability, 0L, 0L, 0L) >= 0;
}

/* Counters are opened again after hotplug, a reload or a pause. CAP_PERFMON came with Linux 5.8,
 * and is of no use at the paranoid levels that Debian and Ubuntu add. */
static unsigned capability_for_perf(const struct system_ops *os)
{
    int64_t level;
    bool strict = !os_read_number(os, &level, "/proc/sys/kernel/perf_event_paranoid") && level > 2;

    return kernel_has(CAP_PERFMON) && !strict ? CAP_PERFMON : CAP_SYS_ADMIN;
}

/* In a container even root may lack the capability, and then keeps none. */
static bool keep_only(unsigned capability, bool *kept)
{
    struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
    struct __user_cap_data_struct had[_LINUX_CAPABILITY_U32S_3] = { { 0 } };
    struct __user_cap_data_struct wanted[_LINUX_CAPABILITY_U32S_3] = { { 0 } };
    unsigned word = capability / 32;

    if (syscall(SYS_capget, &header, had))
        return false;
    wanted[word].effective = wanted[word].permitted = had[word].permitted & 1U << capability % 32;
    *kept = wanted[word].permitted != 0;
    return !syscall(SYS_capset, &header, wanted);
}

static int become(const struct system_ops *os, const char *user, uid_t uid, gid_t gid,
                  struct error *err)
{
    unsigned capability = capability_for_perf(os);
    bool kept = false;

    /* This needs CAP_SETPCAP. Without it, no_new_privs alone keeps the others out of reach. */
    for (unsigned long other = 0; kernel_has(other); other++)
        if (other != capability)
            prctl(PR_CAPBSET_DROP, other, 0L, 0L, 0L);
    if (prctl(PR_SET_KEEPCAPS, 1L, 0L, 0L, 0L) || initgroups(user, gid) ||
        setresgid(gid, gid, gid) || setresuid(uid, uid, uid) || !keep_only(capability, &kept) ||
        prctl(PR_SET_KEEPCAPS, 0L, 0L, 0L, 0L)) {
        error_record(err, errno, "cannot become the user %s: %s", user, strerror(errno));
        return error_remedy(err, "grant CAP_SETUID and CAP_SETGID, or start as that user");
    }
    log_info("running as %s, with %s", user,
             !kept                       ? "no capability"
             : capability == CAP_PERFMON ? "CAP_PERFMON"
                                         : "CAP_SYS_ADMIN");
    return 0;
}

int privileges_find_user(const char *user, struct account *account, struct error *err)
{
    const struct passwd *entry = getpwnam(user);

    if (entry) {
        *account = (struct account){ entry->pw_uid, entry->pw_gid };
        return 0;
    }
    error_record(err, ENOENT, "there is no user \"%s\"", user);
    return error_remedy(err, "create the user with `useradd --system`, or change the key user");
}

static int switch_user(const struct system_ops *os, const char *user, struct error *err)
{
    struct account account = { 0 };
    int rc = privileges_find_user(user, &account, err);
    if (geteuid() == 0)
        return rc ? rc : become(os, user, account.uid, account.gid, err);
    if (rc || account.uid != geteuid())
        log_warning("staying uid %u: only root can become the user %s", geteuid(), user);
    return 0;
}

int privileges_drop(const struct system_ops *os, const char *user, struct error *err)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L))
        return error_set(err, errno, "cannot set no_new_privs: %s", strerror(errno));

    int rc = user ? switch_user(os, user, err) : 0;

    /* After a change of uid, or with a capability from its file, the kernel gives the process's
     * files in /proc to root, which shuts us out of mountstats. This makes it like one that was
     * started as the user. Only a process that has our capability too can trace it. */
    if (!rc && prctl(PR_SET_DUMPABLE, 1L, 0L, 0L, 0L))
        return error_set(err, errno, "cannot keep access to the agent's own files in /proc: %s",
                         strerror(errno));
    return rc;
}
