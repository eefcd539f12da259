/* What a reply to a write means: for the batch, for the next request and for the operator. */
#pragma once

#include "exporters/push/client.h"

/* What a status means with most servers. For a format's `classify`. */
enum push_outcome push_classify_usual(const struct push_reply *reply);
/* For servers that store without a word, so that any text with a 2xx is a proxy's. */
enum push_outcome push_classify_silent(const struct push_reply *reply);
enum push_outcome push_outcome_of(const struct push_reply *reply,
                                  const struct sink_settings *settings);
/* The wait after the given number of failures in a row, from 1. `chance` is random in [0, 1). */
int64_t push_retry_delay_ns(const struct push_reply *reply, enum push_outcome outcome,
                            unsigned failures, double chance);
/* Describes a failure, with its remedy where that is known. */
void push_explain(const struct push_reply *reply, const struct sink_settings *settings,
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
