/* The rotations that a server has yet to confirm: in the spool, or in memory while none works.
 * The newest are "fresh", and the rest "old". For one thread at a time. */
#pragma once

#include "common/endpoints.h"
#include "common/os/system_ops.h"
#include "exporters/spool/spool.h"

enum backlog_loss {
    LOST_TO_QUEUE_SIZE,
    LOST_TO_SPOOL_SIZE,
    LOST_TO_AGE,
    LOST_TO_DAMAGE,
    LOST_TO_API,
    LOSSES
};

struct backlog {
    size_t memory_bytes, memory_points, disk_points;
    size_t disk_bytes;       /* compressed, in whole blocks */
    struct error disk_error; /* its code is 0 while the spool works */
    struct {
        size_t rotations, points; /* a damaged header hides its number of points */
    } lost[LOSSES];               /* the user clears these when it has noted them */

    /* Private. */
    const struct system_ops *os;
    const struct sink_settings *settings;
    struct spool spool;
    int64_t spool_start_ns; /* when the spool would have come into use, had no agent stopped */
    struct queued_rotation *oldest, *newest, *first_fresh, *first_taken;
};

/* Borrows the host, for its clock, and the settings. Does not touch the disk. */
void backlog_init(struct backlog *backlog, const struct system_ops *os,
                  const struct sink_settings *settings);
bool backlog_has_spool(const struct backlog *backlog); /* one that is loaded */
/* Borrows other settings, while nothing is taken. If the spool is another, what is in the old one
 * stays there but for a fresh newest rotation, and the number of those points is returned. Does not
 * load the new one. */
size_t backlog_change(struct backlog *backlog, const struct sink_settings *settings);
/* Copies whole records as a fresh rotation, and saves it, so that a kill cannot lose it. */
void backlog_add(struct backlog *backlog, const struct buffer *records, size_t points);
/* Moves what is in memory to the spool, if there is one that works. The first time that it does, it
 * takes over what an earlier run has left there. */
void backlog_save(struct backlog *backlog);
/* That, and takes out of the spool's files what has been sent. For a stop. */
void backlog_save_exactly(struct backlog *backlog);
/* How near it is to the nearest of its bounds, at 1 of which points are dropped. */
double backlog_fullness(const struct backlog *backlog);
/* Leaves only the newest rotation fresh. */
void backlog_demote(struct backlog *backlog);
/* Whether fresh rotations are next: a format that keeps the order has the old ones go first. */
bool backlog_has_fresh(const struct backlog *backlog);

/* Replaces the batch with the first fresh or old records, and returns their number. One goes even
 * if it is longer than max_bytes. They stay in the backlog, safe from its bounds, until the next
 * call, which says whether they are done with or are to be sent again. */
size_t backlog_take(struct backlog *backlog, bool fresh, size_t max_points, size_t max_bytes,
                    struct buffer *batch);
void backlog_settle(struct backlog *backlog, bool done);
void backlog_free(struct backlog *backlog); /* leaves the spool's files */
