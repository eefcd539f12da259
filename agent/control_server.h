/* Serves the control socket on a thread of its own, which does all the waiting for clients. The
 * measuring loop sees only whole, valid and permitted requests, at most 100 a second. */
#pragma once

#include "agent/control_request.h"
#include "common/buffer.h"

#include <sys/socket.h>

struct control_server;

struct control_call {
    struct control_request request;
    struct ucred caller; /* by the kernel's word */
};

/* Appends the body of the reply, or fails. */
typedef int control_handler(void *context, const struct control_call *call, struct buffer *body,
                            struct error *err);

/* Borrows the listening socket. The thread inherits the caller's signal mask and affinity. */
int control_server_start(int listen_fd, struct control_server **out, struct error *err);
void control_server_stop(struct control_server *server); /* accepts NULL */

/* Readable while a call waits. */
int control_server_fd(const struct control_server *server);
/* Runs the handler on the calling thread, if a call waits. Never blocks. Accepts NULL. */
void control_server_answer(struct control_server *server, control_handler *handler, void *context);
