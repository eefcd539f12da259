/* A listening TCP socket. We open it, since libmicrohttpd does not say why it could not. */
#pragma once

#include "common/endpoints.h"
#include "common/error.h"

struct listener {
    int fd;            /* non-blocking; the caller closes it */
    char address[288]; /* as bound, in a URL's form: 127.0.0.1:19476 or [::1]:19476 */
};

int listener_open(struct listener *listener, const struct listen_address *address,
                  struct error *err);
