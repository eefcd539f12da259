/* A thread for a source that may be slow, or hang. It and the measuring thread take turns at owning
 * the source's state, so there is no lock, and the measuring thread never waits for a read.
 *
 * As a rotation begins: unless sampler_claim() says BUSY, sampler_ask(). As it ends: use the state
 * if sampler_claim() says FRESH. Call all of these from one thread. */
#pragma once

#include "common/error.h"
#include "common/os/system_ops.h"

/* Both run on the sampler's thread, and may hang. So the state borrows nothing but the host. */
struct sampler_ops {
    const char *name; /* of the thread: at most 15 bytes */
    void (*read)(void *state);
    void (*release)(void *state);
};

enum sampler_result {
    SAMPLER_FRESH, /* the state is the caller's, with the reading that was last asked for */
    SAMPLER_IDLE,  /* the state is the caller's, with no new reading, or one that came too late */
    SAMPLER_BUSY,  /* the thread still reads */
};

struct sampler;

/* Takes over the state, except after a failure. The ops must be static. */
int sampler_start(const struct system_ops *os, const struct sampler_ops *ops, void *state,
                  struct sampler **out, struct error *err);
/* Returns at once. The thread releases the state, after a read that hangs if that ever returns. */
void sampler_stop(struct sampler *sampler); /* accepts NULL */
/* Waits for all that were stopped, a quarter of a second in all. Any thread may call it, but the
 * measuring one only for a pause or a stop. */
void samplers_await_release(const struct system_ops *os);

/* Hands the state to the thread, which reads at that monotonic time. It must be the caller's. */
void sampler_ask(struct sampler *sampler, int64_t at_ns);
/* Takes the state back if it can. A read that has not begun is called off. */
enum sampler_result sampler_claim(struct sampler *sampler);
/* For commands, never for the measuring loop: waits for the reading, but not past the deadline. */
void sampler_await(const struct sampler *sampler, int64_t deadline_ns);
