/* An arena that lives until its last user, on any thread, has released it. */
#pragma once

#include "common/arena.h"

#include <stdatomic.h>

/* May lie in its own arena. */
struct shared_arena {
    struct arena arena;
    atomic_int users;
};

/* Both accept NULL. */
static inline void shared_arena_retain(struct shared_arena *shared)
{
    if (shared)
        shared->users++;
}

static inline void shared_arena_release(struct shared_arena *shared)
{
    if (shared && --shared->users == 0) {
        struct arena arena = shared->arena;

        arena_free(&arena);
    }
}
