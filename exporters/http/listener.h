/* A listening TCP socket. We open it, since libmicrohttpd does not say why it could not. */
#pragma once

#include "common/endpoints.h"
#include "common/error.h"

struct listener {
    int fd;            /* non-blocking; -1 before the first move */
    char address[288]; /* as bound, in a URL's form: 127.0.0.1:19476 or [::1]:19476 */
    char host[256];    /* as asked for, and so is the port */
    uint16_t port;
};

/* May wait for a name server. Pass the result to freeaddrinfo(). */
int listener_resolve(const struct listen_address *address, struct addrinfo **found,
                     struct error *err);

bool listener_is_at(const struct listener *listener, const struct listen_address *address);
/* Listens at the address instead. After a failure it listens where it did before. */
int listener_move(struct listener *listener, const struct listen_address *address,
                  struct error *err);
void listener_close(struct listener *listener);
