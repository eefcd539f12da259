/* What is said on the control socket. A connection carries one request, which is a line of ASCII
 * such as "pause 10m". The reply is the line "ok" and a body, or "error" and a message, and ends
 * with the connection. */
#pragma once

#include "common/error.h"

#define CONTROL_OK "ok\n"
#define CONTROL_ERROR "error\n"

enum { CONTROL_MAX_REQUEST_BYTES = 256 }; /* the newline included */

enum control_verb { CONTROL_STATUS, CONTROL_PAUSE, CONTROL_RESUME };

struct control_request {
    enum control_verb verb;
    bool needs_root;
    int64_t duration_ns; /* of a pause; 0: until it is ended */
};

/* Reads the first line of the bytes, which may be anything. Returns -EAGAIN, with the error set,
 * while a line of the allowed length may still come of them. */
int control_request_parse(const char *bytes, size_t length, struct control_request *request,
                          struct error *err);
