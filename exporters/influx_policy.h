/* What a reply to a write means: for the batch, for the next request and for the operator. */
#pragma once

#include "exporters/influx_client.h"

enum influx_outcome {
    INFLUX_STORED,
    INFLUX_REFUSED,       /* the data is at fault: never send it again */
    INFLUX_TOO_LARGE,     /* send it in smaller batches */
    INFLUX_UNREACHABLE,   /* from here on: keep the data, and try again later */
    INFLUX_BUSY,          /* or failing */
    INFLUX_MISCONFIGURED, /* a person has to act */
};

enum influx_outcome influx_outcome_of(const struct influx_reply *reply);
/* The wait after the given number of failures in a row, from 1. `chance` is random in [0, 1). */
int64_t influx_retry_delay_ns(const struct influx_reply *reply, unsigned failures, double chance);
/* Describes a failure, with its remedy where that is known. */
void influx_explain(const struct influx_reply *reply, const struct sink_settings *settings,
                    struct error *err);

/* How large a batch the server takes. A limit that has shrunk is raised again on trial, and each
 * trial that fails doubles the wait for the next. */
struct batch_limit {
    size_t bytes;
    unsigned successes, patience; /* full batches since the last change, and those for a raise */
    bool on_trial;
};

struct batch_limit batch_limit_new(void);
void batch_limit_on_too_large(struct batch_limit *limit, size_t batch_bytes);
void batch_limit_on_stored(struct batch_limit *limit, size_t batch_bytes);
