#include "exporters/http/listener.h"

#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void set_address(struct listener *listener, const char *host, uint16_t port)
{
    bool ipv6 = strchr(host, ':');

    snprintf(listener->address, sizeof listener->address, "%s%.255s%s:%d", ipv6 ? "[" : "", host,
             ipv6 ? "]" : "", port);
}

static void learn_address(struct listener *listener)
{
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char host[NI_MAXHOST], port[NI_MAXSERV];

    if (!getsockname(listener->fd, (struct sockaddr *)&bound, &size) &&
        !getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                     NI_NUMERICHOST | NI_NUMERICSERV))
        set_address(listener, host, (uint16_t)strtoul(port, NULL, 10));
}

/* Returns the descriptor or -errno. */
static int listen_on(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return -errno;
    /* SO_REUSEADDR allows a quick restart, but no second agent. [::] serves IPv4 too. */
    if (!setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) &&
        (address->ai_family != AF_INET6 ||
         !setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 0 }, sizeof(int))) &&
        !bind(fd, address->ai_addr, address->ai_addrlen) && !listen(fd, SOMAXCONN))
        return fd;

    int rc = -errno;
    close(fd);
    return rc;
}

static int explain(const struct listener *listener, int code, const char *reason, struct error *err)
{
    const char *remedy = "";

    if (code == EADDRINUSE)
        remedy = "stop the program that has the port (another hpmon? `ss -ltnp` shows it), or "
                 "choose another with --listen or prometheus.listen";
    else if (code == EACCES)
        remedy = "choose a port from 1024 up with --listen or prometheus.listen";
    else if (code == EADDRNOTAVAIL || code == EAFNOSUPPORT)
        remedy =
            "give --listen or prometheus.listen an address of this machine, or 0.0.0.0 for all";
    error_record(err, code, "cannot listen on %s: %s", listener->address, reason);
    return error_remedy(err, "%s", remedy);
}

int listener_resolve(const struct listen_address *address, struct addrinfo **found,
                     struct error *err)
{
    const struct addrinfo hints = { .ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM };
    struct listener named;
    char port[8];

    snprintf(port, sizeof port, "%d", address->port);
    set_address(&named, address->host, address->port);

    int rc = getaddrinfo(address->host, port, &hints, found);
    return rc ? explain(&named, EADDRNOTAVAIL, gai_strerror(rc), err) : 0;
}

static int open_at(struct listener *listener, const struct listen_address *address,
                   struct error *err)
{
    struct addrinfo *found = NULL;
    int rc = address->resolved ? 0 : listener_resolve(address, &found, err);

    if (rc)
        return rc;
    set_address(listener, address->host, address->port);

    /* Only an address that this machine lacks is passed over. Going on from a busy one would let
     * a second agent start on the name's other address. */
    int fd = -EADDRNOTAVAIL;
    for (const struct addrinfo *next = found ? found : address->resolved;
         next && (fd == -EADDRNOTAVAIL || fd == -EAFNOSUPPORT); next = next->ai_next)
        fd = listen_on(next);
    if (found)
        freeaddrinfo(found);
    if (fd < 0)
        return explain(listener, -fd, strerror(-fd), err);
    listener->fd = fd;
    learn_address(listener);
    return 0;
}

bool listener_is_at(const struct listener *listener, const struct listen_address *address)
{
    return listener->fd >= 0 && listener->port == address->port &&
           !strcmp(listener->host, address->host);
}

int listener_move(struct listener *listener, const struct listen_address *address,
                  struct error *err)
{
    struct listener next = { .fd = -1, .port = address->port };
    int rc = open_at(&next, address, err);

    /* We may be in our own way, as from 127.0.0.1 to 0.0.0.0. A socket that is shut down stops
     * listening but stays bound, so it can go on afterwards. */
    if (rc == -EADDRINUSE && listener->fd >= 0 && listener->port == address->port) {
        shutdown(listener->fd, SHUT_RD);
        rc = open_at(&next, address, err);
        if (rc && listen(listener->fd, SOMAXCONN))
            return explain(listener, errno, strerror(errno), err);
    }
    if (rc)
        return rc;
    snprintf(next.host, sizeof next.host, "%s", address->host);
    listener_close(listener);
    *listener = next;
    return 0;
}

void listener_close(struct listener *listener)
{
    if (listener->fd < 0)
        return;
    shutdown(listener->fd, SHUT_RD); /* frees the port even while another thread polls it */
    close(listener->fd);
    listener->fd = -1;
}
