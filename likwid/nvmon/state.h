/* What nvmon_init() and nvmon_addEventSet() build. Use from one thread at a time. */
#pragma once

#include "groups/gpu/stopwatch.h"

struct nvmon_set {
    const struct group *group;
    const char *help; /* the group's long text */
    /* A set's time is the first GPU's: each has its own, which differs by the length of a call. */
    struct gpu_stopwatch *stopwatch;
    double seconds_at_start; /* of the stopwatch's total, at the latest start */
    bool has_warned;
};

struct nvmon {
    struct gpu_session *session;
    VECTOR(struct nvmon_set) sets;
    int active; /* the set that is set up, or -1 */
    struct arena arena;
};

/* NULL before nvmon_init() and after nvmon_finalize(). */
struct nvmon *nvmon_state(void);
/* A negative id means the active set. NULL if there is no such set. */
struct nvmon_set *nvmon_set(int id);

/* Opens a session on the user's search paths, whose strings it keeps in the arena. */
int nvmon_open_session(const struct gpu_numbers *numbers, const char *visible, struct arena *arena,
                       struct gpu_session **session, struct error *err);
