/* What the agent tells users who may not count a socket themselves: its latest window of counts.
 *
 *     relay VERSION STEP_NS ID AGE_NS LENGTH_NS
 *     KEY COUNT COUNTED_NS                          (one for each counter and PMU instance)
 *
 * It has ages and no times, since the two sides may be in different time namespaces. */
#pragma once

#include "groups/events/resolve.h"

#define RELAY_SHARED_NODE "another user's job runs on this node" /* a refusal */
#define RELAY_REQUEST "relay\n"

struct relay_window {
    int64_t step_ns;   /* the length that windows usually have */
    int64_t id;        /* tells it from the others; 0 until there is one */
    int64_t age_ns;    /* since its end */
    int64_t length_ns; /* no count in it is from outside of this */
};

struct relay_count {
    uint64_t count;     /* unscaled */
    int64_t counted_ns; /* 0: unknown in this window */
};

/* Zeroed means empty. Free the arena. */
struct relay_message {
    struct relay_window window;
    struct map counts; /* from keys to struct relay_count */
    struct arena arena;
};

/* Only what several cores share: a core's own counts show too much of one program. */
bool relay_may_carry(const struct counter *counter);
/* Names a counter at a PMU instance alike in every process. NULL when memory runs out. */
const char *relay_key(struct arena *arena, const struct counter *counter, size_t pmu_instance);

void relay_write_window(struct buffer *out, const struct relay_window *window);
void relay_write_count(struct buffer *out, const char *key, const struct relay_count *count);
/* The bytes may be anything. */
int relay_read(struct relay_message *message, const char *bytes, size_t length, struct error *err);
