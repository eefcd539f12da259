#include "agent/control_socket.h"

#include "agent/control_request.h"
#include "common/text.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { BACKLOG = 128, PATIENCE_SECONDS = 15, MAX_REPLY_BYTES = 4 << 20 };

/* The config has checked the length. */
static struct sockaddr_un address_of(const char *path)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };

    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    return address;
}

/* Returns the descriptor. */
static int connect_to(const char *path, int flags)
{
    const struct sockaddr_un address = address_of(path);
    const struct timeval patience = { .tv_sec = PATIENCE_SECONDS };
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);

    if (fd < 0)
        return -errno;
    if (!setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) &&
        !setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) &&
        !connect(fd, (const struct sockaddr *)&address, sizeof address))
        return fd;

    int rc = error_negative(errno);
    close(fd);
    return rc;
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

    int fd = connect_to(path, SOCK_NONBLOCK);
    if (fd >= 0)
        close(fd);
    if (fd != -ECONNREFUSED)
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

static int exchange(int fd, const char *line, struct buffer *reply)
{
    char chunk[4096];

    if (send(fd, line, strlen(line), MSG_NOSIGNAL) < 0)
        return -errno;
    for (ssize_t got; (got = TEMP_FAILURE_RETRY(recv(fd, chunk, sizeof chunk, 0)));) {
        if (got < 0)
            return -errno;
        buffer_append(reply, chunk, (size_t)got);
        if (reply->length > MAX_REPLY_BYTES)
            return -EMSGSIZE;
    }
    return reply->failed ? -ENOMEM : 0;
}

static int explain(const char *path, int code, struct error *err)
{
    if (code == EAGAIN)
        return error_set(err, ETIMEDOUT, "the agent at %s did not answer within %d s", path,
                         PATIENCE_SECONDS);
    if (code != ENOENT && code != ECONNREFUSED)
        return error_set(err, code, "cannot ask the agent at %s: %s", path, strerror(code));
    error_record(err, code, "no agent is listening at %s", path);
    return error_remedy(err, "start it, or name its socket with --socket or --config");
}

static int open_reply(const char *path, const char *reply, struct buffer *body, struct error *err)
{
    if (text_after(reply, CONTROL_ERROR))
        return error_set(err, EREMOTEIO, "%s", text_after(reply, CONTROL_ERROR));
    if (!text_after(reply, CONTROL_OK))
        return error_set(err, EPROTO, "the agent at %s hung up without an answer", path);
    buffer_add(body, text_after(reply, CONTROL_OK));
    return body->failed ? error_no_memory(err) : 0;
}

int control_socket_ask(const char *path, const char *line, struct buffer *body, struct error *err)
{
    struct buffer reply = { 0 };
    int fd = connect_to(path, 0);

    if (fd < 0)
        return explain(path, -fd, err);

    int rc = exchange(fd, line, &reply);
    close(fd);
    rc = rc ? explain(path, -rc, err) : open_reply(path, buffer_text(&reply), body, err);
    buffer_free(&reply);
    return rc;
}
