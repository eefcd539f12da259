/* Lines that wait to be sent, oldest first, within a bound. For one thread at a time. */
#pragma once

#include "common/buffer.h"

struct line_queue {
    size_t limit_bytes; /* set this, and zero the rest */
    size_t bytes, lines;
    struct line_chunk *first, *last;
};

/* Both copy whole lines, the first as the newest and the second as the oldest. They return how
 * many lines were lost: the oldest ones past the bound, or the new ones for want of memory. */
size_t line_queue_add(struct line_queue *queue, const struct buffer *lines);
size_t line_queue_put_back(struct line_queue *queue, const struct buffer *lines);
/* Replaces the batch with the oldest lines, and returns their number. The first line goes even
 * if it is longer than max_bytes. Lines for which there is no memory stay in the queue. */
size_t line_queue_take(struct line_queue *queue, size_t max_lines, size_t max_bytes,
                       struct buffer *batch);
void line_queue_free(struct line_queue *queue);
