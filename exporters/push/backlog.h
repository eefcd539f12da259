/* The rotations that a server has yet to confirm: in the spool where there is one that works,
 * and else in memory. The newest are "fresh", and the rest "old". For one thread at a time. */
#pragma once

#include "common/endpoints.h"
#include "exporters/push/spool.h"

enum backlog_loss {
    LOST_TO_QUEUE_SIZE,
    LOST_TO_SPOOL_SIZE,
    LOST_TO_AGE,
    LOST_TO_DAMAGE,
    LOST_TO_API,
    LOSSES
};

struct backlog {
    size_t memory_bytes, disk_bytes, memory_points, disk_points;
    struct error disk_error; /* its code is 0 while the spool works */
    struct {
        size_t rotations, points; /* a damaged header hides its number of points */
    } lost[LOSSES];               /* the user clears these when it has noted them */

    /* Private. */
    const struct sink_settings *settings;
    struct spool spool;
    size_t disk_footprint;
    struct rotation *oldest, *newest, *first_fresh, *first_taken;
};

/* Borrows the settings, and does not touch the disk. */
void backlog_init(struct backlog *backlog, const struct sink_settings *settings);
/* Takes over what an earlier run has left in the spool. Does nothing once that has worked. */
void backlog_load(struct backlog *backlog);
/* Borrows other settings, while nothing is taken. If the spool is another, what is in the old one
 * stays there; the number of those points is returned. Does not load the new one. */
size_t backlog_change(struct backlog *backlog, const struct sink_settings *settings);
/* Copies whole lines, as a fresh rotation. */
void backlog_add(struct backlog *backlog, const struct buffer *lines, size_t points,
                 int64_t wall_ns);
/* Leaves only the newest rotation fresh. */
void backlog_demote(struct backlog *backlog);
/* Whether fresh rotations are next: a format that keeps the order has the old ones go first. */
bool backlog_has_fresh(const struct backlog *backlog);

/* Replaces the batch with the first fresh or old lines, and returns their number. One goes even
 * if it is longer than max_bytes. They stay in the backlog, safe from its bounds, until the next
 * call, which says whether they are done with or are to be sent again. */
size_t backlog_take(struct backlog *backlog, bool fresh, size_t max_points, size_t max_bytes,
                    struct buffer *batch);
void backlog_settle(struct backlog *backlog, bool done);
void backlog_free(struct backlog *backlog); /* leaves the spool's files */
