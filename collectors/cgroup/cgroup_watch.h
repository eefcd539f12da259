/* Watches files and folders of the cgroup tree, and says whose have changed.
 *
 * The kernel tells of what a process does through the file system: making or removing a cgroup, and
 * writing to one of its files. Of its own doings it tells only in the *.events files of version 2.
 */
#pragma once

#include "common/os/system_ops.h"

#include <sys/inotify.h>

enum {
    WATCHED_TREE = 0, /* the owner of the folders that lead to the jobs */
    WATCH_FOLDERS = IN_CREATE | IN_DELETE | IN_MOVE | IN_MOVE_SELF,
    WATCH_WRITES = IN_MODIFY,
};

struct watched_file {
    int number;
    uint64_t owner;
    bool is_wanted; /* it was added since its owner's last sweep */
};

/* Zero it. */
struct cgroup_watch {
    const struct system_ops *os;
    int fd;
    bool has_failed; /* since cgroup_watch_begin(), something that exists could not be watched */

    /* Private. */
    struct arena arena;
    VECTOR(struct watched_file) files;
};

/* After an overflow the mask is IN_Q_OVERFLOW, and anything may have changed. */
typedef void cgroup_change_visitor(void *context, uint64_t owner, uint32_t mask);

/* Before each scan. Without a descriptor, it tries to get one. */
void cgroup_watch_begin(struct cgroup_watch *watch, const struct system_ops *os);
void cgroup_watch_close(struct cgroup_watch *watch);
/* Call it before reading what it watches, so that no change falls between the two. */
bool cgroup_watch_add(struct cgroup_watch *watch, uint64_t owner, uint32_t mask, const char *path);
/* Drops the owner's watches that were not added again since its last sweep. The kernel may keep the
 * watch of a cgroup that is removed. */
void cgroup_watch_sweep(struct cgroup_watch *watch, uint64_t owner);
void cgroup_watch_read(struct cgroup_watch *watch, cgroup_change_visitor *visit, void *context);
