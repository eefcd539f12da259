/* Write requests to a database, one at a time, without waiting for the network. For one thread at
 * a time. */
#pragma once

#include "common/buffer.h"
#include "common/endpoints.h"
#include "common/error.h"

struct influx_client;

enum influx_fault {
    FAULT_NETWORK,
    FAULT_UPLOAD,      /* the connection failed while the body was being sent */
    FAULT_CERTIFICATE, /* the server's, or the file of authorities */
    FAULT_SECRET,      /* its file is unusable, so nothing was sent */
};

struct influx_reply {
    long status;             /* 0: none arrived */
    enum influx_fault fault; /* why not */
    int64_t retry_after_ns;  /* 0: not given */
    char text[256]; /* the start of the body or, without a status, what went wrong; no secret */
};

/* Borrows the settings. Open all clients from one thread. */
int influx_client_open(const struct sink_settings *settings, struct influx_client **out,
                       struct error *err);
/* Has the next request read the secret and the CA again, and use a new connection. */
void influx_client_refresh(struct influx_client *client);
/* Borrows the body until influx_client_wait() has given the reply. */
void influx_client_post(struct influx_client *client, const struct buffer *body);
/* Works on the request, if there is one. Returns its reply, valid until the next request; or
 * NULL, no later than the timeout or when wake_fd becomes readable. */
const struct influx_reply *influx_client_wait(struct influx_client *client, int wake_fd,
                                              int timeout_ms);
void influx_client_close(struct influx_client *client); /* abandons a request; accepts NULL */
