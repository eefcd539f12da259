/* The client of the agent's control socket. A connection carries one request, which is a line of
 * ASCII such as "pause 10m". The reply is the line "ok" and a body, or "error" and a message, and
 * ends when the agent stops writing. Safe in a library: no signal, no output, no state. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"

#define CONTROL_DEFAULT_SOCKET "/run/hpmon/control"
#define LIKWID_LOCK "/var/run/likwid.lock" /* the other way to ask for the counters */
#define CONTROL_OK "ok\n"
#define CONTROL_ERROR "error\n"

enum { CONTROL_MAX_REQUEST_BYTES = 256 }; /* the newline included */

/* For programs that read no config: HPMON_SOCKET, or the default. NULL if that says "off". */
const char *control_client_path(void);
bool control_client_path_is_set(void);

/* Sends the line, which has its newline, and appends the body of the reply. All of it takes no
 * longer than the patience. -EREMOTEIO: the agent refuses. -ETIMEDOUT: it is busy or hangs.
 * -ENOENT or -ECONNREFUSED: there is none. */
int control_client_ask(const char *path, const char *line, int64_t patience_ns, struct buffer *body,
                       struct error *err);
/* Holds a loan of the core counters of the caller's cpuset. Returns in less than a second. The
 * agent's reply has a line with the CPUs that it lends, and perhaps one with those that it keeps.
 * In that case the connection comes with a warning in the error, whose code is otherwise 0. */
int control_client_borrow(const char *path, struct error *err);
