/* Both ends of the control socket's file. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"

struct control_socket {
    int fd;      /* listening and non-blocking */
    int lock_fd; /* says that the path is taken, for as long as the process lives */
};

/* Creates the socket, for everyone to connect to, and its folder. It replaces a dead socket, but
 * neither a live one nor another file. Call it before any thread starts: it changes the umask. */
int control_socket_open(struct control_socket *listener, const char *path, struct error *err);
/* Leaves the files, which an agent without privileges could not remove. */
void control_socket_close(struct control_socket *listener);

/* Sends a request's line, and appends the body of the reply. A refusal is an error. */
int control_socket_ask(const char *path, const char *line, struct buffer *body, struct error *err);
