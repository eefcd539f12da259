/* The fake's inotify, of which there is one at a time. Its descriptor is a real one, to be polled.
 */
#include "fake_os.h"

#include "common/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

/* Whether the first `length` bytes of the path name a file or a folder. */
static bool exists(const struct fake_os *fake, const char *path, size_t length)
{
    VECTOR_FOR_EACH(file, &fake->files)
        if (file->text && !strncmp(file->path, path, length) &&
            (!file->path[length] || file->path[length] == '/'))
            return true;
    return false;
}

static int watch_open(const struct system_ops *os)
{
    struct fake_os *fake = fake_of(os);

    return fake->watch_fd >= 0 ? -EMFILE
                               : (fake->watch_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC));
}

static int watch_add(const struct system_ops *os, int fd, const char *path, uint32_t mask)
{
    struct fake_os *fake = fake_of(os);
    struct fake_watch fresh = { .mask = mask }, *slot = NULL;
    size_t length = strlen(path) - (path[strlen(path) - 1] == '/');

    if (fd != fake->watch_fd)
        abort();
    if (!exists(fake, path, length))
        return -ENOENT;
    snprintf(fresh.path, sizeof fresh.path, "%.*s", (int)length, path);
    VECTOR_FOR_EACH(watch, &fake->watches) {
        if (watch->number && !strcmp(watch->path, fresh.path))
            return watch->number;
        slot = watch->number ? slot : watch;
    }
    if (fake->watch_count >= fake->watch_limit)
        return -ENOSPC;
    fake->watch_count++;
    fresh.number = ++fake->last_watch;
    *(slot ? slot : &fake->watches.items[fake->watches.count++]) = fresh;
    return fresh.number;
}

static void watch_remove(const struct system_ops *os, int fd, int number)
{
    (void)fd;
    VECTOR_FOR_EACH(watch, &fake_of(os)->watches)
        if (watch->number == number) {
            *watch = (struct fake_watch){ .number = 0 };
            fake_of(os)->watch_count--;
        }
}

static void watch_read(const struct system_ops *os, int fd, change_visitor *visit, void *context)
{
    struct fake_os *fake = fake_of(os);

    if (eventfd_read(fd, &(eventfd_t){ 0 }))
        return;
    if (fake->has_overflowed)
        visit(context, -1, IN_Q_OVERFLOW, "");
    fake->has_overflowed = false;
    VECTOR_FOR_EACH(watch, &fake->watches) {
        if (watch->happened)
            visit(context, watch->number, watch->happened, watch->name);
        watch->happened = 0;
    }
}

static void watch_close(const struct system_ops *os, int fd)
{
    struct fake_os *fake = fake_of(os);

    close(fd);
    fake->watch_fd = -1;
    fake->watches.count = 0;
    fake->watch_count = 0;
}

/* What a watch sees of a change of the file at that path below it. */
static uint32_t seen_as(const struct fake_os *fake, const char *path, const char *rest,
                        uint32_t what)
{
    const char *deeper = *rest ? strchr(rest + 1, '/') : NULL;

    if (!deeper)
        return what == IN_CREATE ? IN_CREATE | IN_MODIFY : what;
    return what == IN_MODIFY || exists(fake, path, (size_t)(deeper - path)) ? 0 : what;
}

void fake_watch_notify(struct fake_os *fake, const char *path, uint32_t what)
{
    VECTOR_FOR_EACH(watch, &fake->watches) {
        const char *rest = watch->number ? text_after(path, watch->path) : NULL;
        uint32_t seen = rest && (!*rest || *rest == '/') ? seen_as(fake, path, rest, what) : 0;

        if (!(seen & watch->mask))
            continue;
        rest += *rest == '/';
        snprintf(watch->name, sizeof watch->name, "%.*s", (int)strcspn(rest, "/"), rest);
        watch->happened |= fake->loses_changes ? 0 : seen & watch->mask;
        fake->has_overflowed |= fake->loses_changes;
        eventfd_write(fake->watch_fd, 1);
    }
}

void fake_watch_install(struct fake_os *fake)
{
    fake->os.watch_open = watch_open;
    fake->os.watch_add = watch_add;
    fake->os.watch_remove = watch_remove;
    fake->os.watch_read = watch_read;
    fake->os.watch_close = watch_close;
    fake->watch_fd = -1;
    fake->watch_limit = FAKE_MAX_WATCHES;
}
