#include "agent/service/notifier.h"

#include "common/log.h"
#include "common/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static bool read_variable(const char *name, uint64_t *number)
{
    const char *text = getenv(name);

    return text && text_to_u64(text, 10, number);
}

static void find_watchdog(struct notifier *notifier)
{
    uint64_t period_us, pid;

    if (!read_variable("WATCHDOG_USEC", &period_us) || !period_us || period_us > INT64_MAX / 2000 ||
        (read_variable("WATCHDOG_PID", &pid) && pid != (uint64_t)getpid()))
        return;
    notifier->feed_every_ns = (int64_t)period_us * 1000 / 2;
    notifier->feed_at_ns = 0;
}

void notifier_open(struct notifier *notifier, const struct system_ops *os)
{
    const char *path = getenv("NOTIFY_SOCKET");

    *notifier = (struct notifier){ os, { AF_UNIX }, .fd = -1, .feed_at_ns = INT64_MAX };
    if (!path || !*path)
        return;

    size_t length = strlen(path);
    if (!strchr("/@", *path) || length >= sizeof notifier->address.sun_path) {
        log_warning("cannot notify systemd: NOTIFY_SOCKET does not name a Unix socket");
        return;
    }
    memcpy(notifier->address.sun_path, path, length);
    if (*path == '@') /* the abstract namespace */
        notifier->address.sun_path[0] = '\0';
    notifier->address_length = offsetof(struct sockaddr_un, sun_path) + length;
    find_watchdog(notifier);
}

void notifier_close(struct notifier *notifier)
{
    if (notifier->fd >= 0)
        close(notifier->fd);
    notifier->fd = -1;
}

void notifier_send(struct notifier *notifier, const char *notice)
{
    if (!notifier->address_length)
        return;
    if (notifier->fd < 0)
        notifier->fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (notifier->fd < 0 || sendto(notifier->fd, notice, strlen(notice), MSG_NOSIGNAL,
                                   (const struct sockaddr *)&notifier->address,
                                   (socklen_t)notifier->address_length) < 0)
        trouble_begin(&notifier->sending, "cannot notify systemd: %s", strerror(errno));
    else
        trouble_end(&notifier->sending, "notifying systemd again");
}

/* Type=notify-reload wants the time, to tell this reload from an earlier one. */
void notifier_reloading(struct notifier *notifier)
{
    char notice[64];

    snprintf(notice, sizeof notice, "RELOADING=1\nMONOTONIC_USEC=%" PRId64,
             os_now_ns(notifier->os) / 1000);
    notifier_send(notifier, notice);
}

void notifier_feed(struct notifier *notifier)
{
    int64_t now_ns = os_now_ns(notifier->os);

    if (now_ns < notifier->feed_at_ns)
        return;
    notifier_send(notifier, "WATCHDOG=1");
    notifier->feed_at_ns = now_ns + notifier->feed_every_ns;
}
