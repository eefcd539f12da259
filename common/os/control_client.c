#include "common/os/control_client.h"

#include "common/os/system_ops.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { MAX_REPLY_BYTES = 4 << 20, BORROWER_PATIENCE_MS = 900 };

static const char *path_from_environment(void)
{
    const char *path = secure_getenv("HPMON_SOCKET");

    return path && *path ? path : NULL;
}

bool control_client_path_is_set(void)
{
    return path_from_environment() != NULL;
}

const char *control_client_path(void)
{
    const char *path = path_from_environment();

    if (!path)
        return CONTROL_DEFAULT_SOCKET;
    return strcasecmp(path, "off") ? path : NULL;
}

/* Makes the next call that sends, or receives, give up with EAGAIN at the deadline. */
static bool limit_wait(int fd, int option, int64_t deadline_ns)
{
    int64_t left_us = (deadline_ns - os_now_ns(&linux_os)) / 1000;
    const struct timeval left = { left_us / 1000000, left_us % 1000000 };

    errno = EAGAIN;
    return left_us > 0 && !setsockopt(fd, SOL_SOCKET, option, &left, sizeof left);
}

/* Connecting waits while the agent's backlog is full. The line always fits a new socket. */
static int send_line(int fd, const char *path, const char *line, int64_t deadline_ns)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };

    if (strlen(path) >= sizeof address.sun_path)
        return -ENAMETOOLONG;
    memcpy(address.sun_path, path, strlen(path));
    while (!limit_wait(fd, SO_SNDTIMEO, deadline_ns) ||
           connect(fd, (const struct sockaddr *)&address, sizeof address))
        if (errno != EINTR)
            return -errno;
    return send(fd, line, strlen(line), MSG_NOSIGNAL | MSG_DONTWAIT) < 0 ? -errno : 0;
}

static int receive_all(int fd, int64_t deadline_ns, struct buffer *reply)
{
    char chunk[4096];

    while (reply->length <= MAX_REPLY_BYTES) {
        ssize_t got =
            limit_wait(fd, SO_RCVTIMEO, deadline_ns) ? recv(fd, chunk, sizeof chunk, 0) : -1;

        if (!got)
            return reply->failed ? -ENOMEM : 0;
        if (got > 0)
            buffer_append(reply, chunk, (size_t)got);
        else if (errno != EINTR)
            return -errno;
    }
    return -EMSGSIZE;
}

static int explain(const char *path, int code, int64_t patience_ns, struct error *err)
{
    if (code == EAGAIN)
        return error_set(err, ETIMEDOUT, "the agent at %s did not answer within %g s", path,
                         ns_to_seconds(patience_ns));
    if (code != ENOENT && code != ECONNREFUSED)
        return error_set(err, code, "cannot ask the agent at %s: %s", path, strerror(code));
    return error_set(err, code, "no agent is listening at %s", path);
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

/* As control_client_ask(), but returns the connection, which is closed on exec. */
static int ask_and_hold(const char *path, const char *line, int64_t patience_ns,
                        struct buffer *body, struct error *err)
{
    int64_t deadline_ns = os_now_ns(&linux_os) + patience_ns;
    struct buffer reply = { 0 };
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int rc = fd < 0 ? error_negative(errno) : send_line(fd, path, line, deadline_ns);

    if (!rc)
        rc = receive_all(fd, deadline_ns, &reply);
    rc = rc ? explain(path, -rc, patience_ns, err)
            : open_reply(path, buffer_text(&reply), body, err);
    buffer_free(&reply);
    if (rc && fd >= 0)
        close(fd);
    return rc ? rc : fd;
}

int control_client_ask(const char *path, const char *line, int64_t patience_ns, struct buffer *body,
                       struct error *err)
{
    int fd = ask_and_hold(path, line, patience_ns, body, err);

    if (fd < 0)
        return fd;
    close(fd);
    return 0;
}

int control_client_borrow(const char *path, struct error *err)
{
    struct buffer cpus = { 0 };
    int fd = ask_and_hold(path, "lend\n", BORROWER_PATIENCE_MS * NS_PER_MS, &cpus, err);
    const char *lent = buffer_text(&cpus), *end = strchrnul(lent, '\n');

    if (fd >= 0)
        *err = (struct error){ 0 };
    if (fd >= 0 && *end && end[1])
        error_record(err, EBUSY,
                     "hpmon's agent lends only CPUs %.*s, since other users' jobs have CPUs %.*s",
                     (int)(end - lent), lent, (int)strcspn(end + 1, "\n"), end + 1);
    buffer_free(&cpus);
    return fd;
}
