/* Notices to systemd, as in sd_notify(3). Without NOTIFY_SOCKET nothing is sent. Never blocks. */
#pragma once

#include "common/os/system_ops.h"
#include "common/trouble.h"

#include <sys/un.h>

struct notifier {
    const struct system_ops *os;
    struct sockaddr_un address;
    size_t address_length; /* 0: nobody listens */
    int fd;
    int64_t feed_every_ns;
    int64_t feed_at_ns; /* monotonic; INT64_MAX without a watchdog */
    struct trouble sending;
};

void notifier_open(struct notifier *notifier, const struct system_ops *os);
void notifier_close(struct notifier *notifier);

void notifier_send(struct notifier *notifier, const char *notice); /* such as "READY=1" */
void notifier_reloading(struct notifier *notifier);                /* until it is ready again */
/* Feeds the watchdog, if `feed_at_ns` has come. */
void notifier_feed(struct notifier *notifier);
