#include "agent/control/socket.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { BACKLOG = 128 };

/* The config has checked the length. */
static struct sockaddr_un address_of(const char *path)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };

    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    return address;
}

static bool is_dead(const char *path)
{
    const struct sockaddr_un address = address_of(path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd < 0)
        return false;

    bool refused =
        connect(fd, (const struct sockaddr *)&address, sizeof address) && errno == ECONNREFUSED;
    close(fd);
    return refused;
}

/* Without the lock, two agents that start together could both find the socket dead. */
static int take_lock(struct control_socket *listener, const char *path)
{
    struct sockaddr_un copy = address_of(path);
    char lock_path[sizeof copy.sun_path + sizeof ".lock"];

    snprintf(lock_path, sizeof lock_path, "%s.lock", copy.sun_path);
    if (mkdir(dirname(copy.sun_path), 0755) && errno != EEXIST)
        return -errno;
    listener->lock_fd =
        open(lock_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    if (listener->lock_fd < 0)
        return -errno;
    if (flock(listener->lock_fd, LOCK_EX | LOCK_NB))
        return errno == EWOULDBLOCK ? -EADDRINUSE : -errno;
    return 0;
}

static int remove_dead_socket(const char *path)
{
    struct stat file;

    if (lstat(path, &file))
        return errno == ENOENT ? 0 : -errno;
    if (!S_ISSOCK(file.st_mode))
        return -EEXIST;
    if (!is_dead(path))
        return -EADDRINUSE;
    return unlink(path) ? -errno : 0;
}

static int start_listening(struct control_socket *listener, const char *path)
{
    const struct sockaddr_un address = address_of(path);

    listener->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener->fd < 0 || bind(listener->fd, (const struct sockaddr *)&address, sizeof address) ||
        listen(listener->fd, BACKLOG))
        return -errno;
    return 0;
}

int control_socket_open(struct control_socket *listener, const char *path, struct error *err)
{
    /* Not chmod() afterwards, which would follow a link that the folder's owner slipped in. */
    mode_t mask = umask(0);

    *listener = (struct control_socket){ -1, -1 };

    int rc = take_lock(listener, path);
    if (!rc)
        rc = remove_dead_socket(path);
    if (!rc)
        rc = start_listening(listener, path);
    umask(mask);
    if (!rc)
        return 0;
    control_socket_close(listener);
    error_record(err, -rc, "cannot create %s: %s", path,
                 rc == -EADDRINUSE ? "another process is listening there" : strerror(-rc));
    return error_remedy(err, "name another path with control_socket or --socket, or write off");
}

void control_socket_close(struct control_socket *listener)
{
    if (listener->fd >= 0)
        close(listener->fd);
    if (listener->lock_fd >= 0)
        close(listener->lock_fd);
    *listener = (struct control_socket){ -1, -1 };
}
