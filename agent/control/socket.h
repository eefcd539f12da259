/* The control socket's file, and the agent's end of it. */
#pragma once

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
