/* Write requests to InfluxDB, one at a time, without blocking. For one thread at a time. */
#pragma once

#include "common/buffer.h"
#include "common/endpoints.h"
#include "common/error.h"

struct influx_client;

struct influx_reply {
    long status;            /* 0: none arrived */
    bool upload_broke;      /* the connection failed while the body was being sent */
    int64_t retry_after_ns; /* 0: not given */
    char text[256];         /* the start of the body or, without a status, what went wrong */
};

/* Borrows nothing. Open and close all clients from one thread. */
int influx_client_open(const struct sink_settings *settings, struct influx_client **out,
                       struct error *err);
/* Borrows the body until influx_client_wait() has given the reply. */
void influx_client_post(struct influx_client *client, const struct buffer *body);
/* Works on the request, if there is one. Returns its reply, valid until the next request; or
 * NULL, no later than the timeout or when wake_fd becomes readable. */
const struct influx_reply *influx_client_wait(struct influx_client *client, int wake_fd,
                                              int timeout_ms);
void influx_client_close(struct influx_client *client); /* abandons a request; accepts NULL */
