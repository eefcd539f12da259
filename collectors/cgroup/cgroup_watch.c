#include "collectors/cgroup/cgroup_watch.h"

#include <errno.h>

void cgroup_watch_begin(struct cgroup_watch *watch, const struct system_ops *os)
{
    if (!watch->os || watch->fd < 0)
        watch->fd = os->watch_open(os);
    watch->os = os;
    watch->has_failed = watch->fd < 0;
}

void cgroup_watch_close(struct cgroup_watch *watch)
{
    if (watch->os && watch->fd >= 0)
        watch->os->watch_close(watch->os, watch->fd);
    arena_free(&watch->arena);
}

static struct watched_file *find(const struct cgroup_watch *watch, int number)
{
    VECTOR_FOR_EACH(file, &watch->files)
        if (file->number == number)
            return file;
    return NULL;
}

bool cgroup_watch_add(struct cgroup_watch *watch, uint64_t owner, uint32_t mask, const char *path)
{
    int number = watch->fd < 0 ? -EBADF : watch->os->watch_add(watch->os, watch->fd, path, mask);

    if (number < 0) {
        watch->has_failed |= number != -ENOENT && number != -ENOTDIR && number != -EACCES;
        return false;
    }

    const struct watched_file fresh = { number, owner, true };
    struct watched_file *file = find(watch, number);
    if (file) {
        *file = fresh;
    } else if (!VECTOR_ADD(&watch->arena, &watch->files, fresh)) {
        watch->os->watch_remove(watch->os, watch->fd, number);
        watch->has_failed = true;
        return false;
    }
    return true;
}

void cgroup_watch_sweep(struct cgroup_watch *watch, uint64_t owner)
{
    for (size_t i = watch->files.count; i--;) {
        struct watched_file *file = &watch->files.items[i];

        if (file->owner != owner)
            continue;
        if (file->is_wanted) {
            file->is_wanted = false;
        } else {
            watch->os->watch_remove(watch->os, watch->fd, file->number);
            *file = watch->files.items[--watch->files.count];
        }
    }
}

struct change_listener {
    const struct cgroup_watch *watch;
    cgroup_change_visitor *visit;
    void *context;
};

static void deliver(void *context, int number, uint32_t mask, const char *name)
{
    const struct change_listener *listener = context;
    const struct watched_file *file = find(listener->watch, number);

    (void)name;
    if (file || mask & IN_Q_OVERFLOW)
        listener->visit(listener->context, file ? file->owner : WATCHED_TREE, mask);
}

void cgroup_watch_read(struct cgroup_watch *watch, cgroup_change_visitor *visit, void *context)
{
    if (watch->fd >= 0)
        watch->os->watch_read(watch->os, watch->fd, deliver,
                              &(struct change_listener){ watch, visit, context });
}
