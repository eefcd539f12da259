/* Serves the control socket on a thread of its own, which does all the waiting for clients. The
 * measuring loop sees only whole, valid and permitted requests, within an allowance of its time.
 *
 * - The thread serves 32 connections for up to 5 s each. When more clients connect, the user who
 *   holds the most connections loses their oldest.
 * - Each kind of request may use 50 ms of the measuring loop's time in a burst. After that it gets
 *   1 % of the loop's time, or two answers a second if that is more.
 * - Root goes first, then the user with the fewest connections. SO_PEERCRED names the user. */
#pragma once

#include "agent/control/request.h"

struct control_server;

/* Borrows the listening socket and the verbs. The thread inherits the caller's signal mask and
 * affinity. */
int control_server_start(int listen_fd, const struct control_verb *verbs,
                         struct control_server **out, struct error *err);
void control_server_stop(struct control_server *server); /* accepts NULL */

/* Readable while a call waits. */
int control_server_fd(const struct control_server *server);
/* Runs the verb's handler on the calling thread, if a call waits. Never blocks. Accepts NULL. */
void control_server_answer(struct control_server *server, const struct control_context *context);
