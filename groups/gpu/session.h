/* Some of a node's NVIDIA GPUs, and the groups that are measured on them. GPU counters do not
 * compete, so all groups are read at once. Use from one thread at a time. */
#pragma once

#include "groups/gpu/choice.h"
#include "groups/gpu/group.h"
#include "groups/gpu/reader.h"

struct gpu_column {
    struct gpu_identity identity;
    struct gpu_reader *reader; /* NULL if the GPU could not be opened */
    struct error failure;      /* the latest; code 0 if there was none */
};

struct gpu_session {
    struct arena arena;
    struct catalogue catalogue;
    struct gpu_numbers numbers; /* by column */
    struct gpu_column columns[GPU_LIMIT];
    struct groups groups;

    /* Private. */
    struct gpu_opener *opener;
    pid_t process; /* a forked child has none of the threads */
    gpu_counter_set wanted;
    size_t stopwatch_count, running_stopwatches;
    struct arena stopwatch_arena; /* mapped, since a signal handler may start a new region */
};

/* No numbers means all that are visible; `visible` is as for gpu_visible_indices(). Borrows the
 * strings of the paths. -ETIMEDOUT if a hang leaves nothing to measure. */
int gpu_session_open(const struct gpu_numbers *numbers, const char *visible,
                     const struct search_paths *paths, struct gpu_session **out, struct error *err);
void gpu_session_close(struct gpu_session *session); /* accepts NULL */

/* Takes what gpu_group_lookup() does. -ENOTSUP: none of the GPUs can give any of its events. */
int gpu_session_add(struct gpu_session *session, const char *text, struct error *err);
/* The same for a list with "|" between its groups. */
int gpu_session_add_list(struct gpu_session *session, const char *list, struct error *err);

/* For stopwatches. Sets a mark on every GPU, and gives each column's interval since it was last
 * set. Returns the first column that failed, or -1. */
int gpu_session_mark(struct gpu_session *session, size_t mark, struct gpu_interval *intervals);
