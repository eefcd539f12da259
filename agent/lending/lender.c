#include "agent/lending/lender.h"

#include "agent/lending/open_watcher.h"
#include "common/log.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

/* Other files of the lock's folder wake the agent too, but only so often in a rotation. */
enum { MAX_LOCK_WAKES = 32, PROCESSES_PER_TURN = 16 };

/* A prolog gives the file to the job's user, and the epilog back to root or to the monitor. */
bool lender_read_lock(const struct lending_settings *settings, uid_t *owner)
{
    struct stat file;

    if (!settings->likwid_lock || stat(settings->likwid_lock, &file))
        return false;
    *owner = file.st_uid;
    return *owner != 0 && *owner != geteuid() && !lending_exempts_uid(settings, *owner);
}

/* The lock's owner may program the registers directly, those of the memory controllers too. But
 * these count for every job, so they are lent only with the whole node. */
static void choose_lock_claims(struct lender *lender)
{
    struct lent *claims = &lender->lock_claims;
    struct error unused;

    *claims = (struct lent){ 0 };
    if (!lender->locked)
        return;
    memset(&claims->cpus, 0xff, sizeof claims->cpus);
    job_owners_withhold(&lender->loans.owners, lender->lock_owner, "", &claims->cpus, &unused);
    claims->whole_node = cpuset_count(&claims->cpus) == MAX_CPUS;
}

static void follow_lock(struct lender *lender)
{
    const struct lending_settings *settings = lender->loans.settings;
    uid_t owner = 0;
    bool locked = lender_read_lock(settings, &owner);

    if (locked == lender->locked && owner == lender->lock_owner)
        return;
    if (locked)
        log_info("uid %u owns %s, and is lent the counters that no other user's job needs", owner,
                 settings->likwid_lock);
    if (!locked && lender->locked)
        log_info("uid %u no longer has LIKWID's lock file", lender->lock_owner);
    lender->locked = locked;
    lender->lock_owner = owner;
    if (locked)
        job_owners_refresh(&lender->loans.owners, owner);
    choose_lock_claims(lender);
}

static void wake_for_lock(struct lender *lender, int operation, uint32_t events)
{
    epoll_ctl(lender->wake_fd, operation, lender->inotify_fd, &(struct epoll_event){ events });
}

/* Where this fails, a change is found at the end of the rotation. */
static void watch_lock_folder(struct lender *lender)
{
    const char *lock = lender->loans.settings->likwid_lock;
    char path[PATH_MAX];

    if (lender->inotify_fd < 0)
        return;
    if (lender->lock_watch >= 0)
        inotify_rm_watch(lender->inotify_fd, lender->lock_watch);
    snprintf(path, sizeof path, "%s", lock ? lock : "");
    lender->lock_watch = lock ? inotify_add_watch(lender->inotify_fd, dirname(path),
                                                  IN_ATTRIB | IN_CREATE | IN_MOVED_TO)
                              : -1;
}

void lender_open(struct lender *lender, const struct system_ops *os, struct runner *runner,
                 const struct config *config)
{
    *lender = (struct lender){ .loans = { .trees.os = os, .owners = { os, runner } },
                               .wake_fd = -1,
                               .inotify_fd = -1,
                               .lock_watch = -1 };
    lender_configure(lender, config);
}

void lender_configure(struct lender *lender, const struct config *config)
{
    lender->loans.settings = &config->lending;
    lender->loans.trees.proc_root = config->jobs.proc_root;
    lender->loans.trees.cgroup_root = config->jobs.cgroup_root;
    watch_lock_folder(lender);
    follow_lock(lender);
}

void lender_close(struct lender *lender)
{
    open_watcher_stop(lender->watcher);
    loans_close(&lender->loans);
    if (lender->inotify_fd >= 0)
        close(lender->inotify_fd);
    if (lender->wake_fd >= 0)
        close(lender->wake_fd);
}

struct open_watcher *lender_dismiss_watcher(struct lender *lender)
{
    struct open_watcher *watcher = lender->watcher;

    if (watcher)
        open_watcher_aim(watcher, &(struct cpuset){ 0 });
    lender->watcher = NULL;
    return watcher;
}

int lender_listen(struct lender *lender, struct error *err)
{
    if ((lender->wake_fd = epoll_create1(EPOLL_CLOEXEC)) < 0)
        return error_set(err, errno, "cannot wait for borrowers: %s", strerror(errno));
    if ((lender->inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) >= 0)
        wake_for_lock(lender, EPOLL_CTL_ADD, EPOLLIN);
    watch_lock_folder(lender);
    return lender->wake_fd;
}

static void attend_to_lock(struct lender *lender)
{
    char events[4096];

    if (lender->inotify_fd < 0 || read(lender->inotify_fd, events, sizeof events) <= 0)
        return;
    follow_lock(lender);
    if (++lender->lock_wakes >= MAX_LOCK_WAKES)
        wake_for_lock(lender, EPOLL_CTL_MOD, 0);
}

void lender_attend(struct lender *lender)
{
    pid_t pid;

    for (int i = 0; i < PROCESSES_PER_TURN && (pid = open_watcher_take(lender->watcher)); i++)
        loans_notice(&lender->loans, pid);
    attend_to_lock(lender);
}

static void start_watcher(struct lender *lender)
{
    struct error err;
    int rc = open_watcher_start(lender->loans.trees.os, &lender->watcher, &err);

    if (!rc && epoll_ctl(lender->wake_fd, EPOLL_CTL_ADD, open_watcher_fd(lender->watcher),
                         &(struct epoll_event){ EPOLLIN }))
        rc = error_set(&err, errno, "cannot wait for profilers: %s", strerror(errno));
    if (!rc)
        return;
    log_warning("%s", error_text(&err));
    open_watcher_stop(lender->watcher);
    lender->watcher = NULL;
}

void lender_watch(struct lender *lender, const struct cpuset *cpus)
{
    const struct cpuset wanted = lender->loans.settings->automatic ? *cpus : (struct cpuset){ 0 };

    if (lender->wake_fd < 0)
        return;
    if (!lender->watcher && cpuset_count(&wanted))
        start_watcher(lender);
    if (lender->watcher)
        open_watcher_aim(lender->watcher, &wanted);
}

int lender_watched_cpus(const struct lender *lender)
{
    return open_watcher_cpus(lender->watcher);
}

void lender_review(struct lender *lender)
{
    loans_review(&lender->loans);
    follow_lock(lender);
    if (lender->lock_wakes >= MAX_LOCK_WAKES)
        wake_for_lock(lender, EPOLL_CTL_MOD, EPOLLIN);
    lender->lock_wakes = 0;
}

void lender_follow_jobs(struct lender *lender)
{
    loans_follow_jobs(&lender->loans);
    choose_lock_claims(lender);
}

struct lent lender_claims(const struct lender *lender)
{
    struct lent claims = lender->lock_claims;

    cpuset_unite(&claims.cpus, &lender->loans.cpus);
    return claims;
}
