#include "exporters/line_queue.h"

#include <stdlib.h>
#include <string.h>

/* Never empty, and ends with a newline. */
struct line_chunk {
    struct line_chunk *next;
    size_t start, end;
    char text[];
};

static size_t count_lines(const struct buffer *lines)
{
    size_t count = 0;

    for (const char *at = buffer_text(lines); (at = strchr(at, '\n')); at++)
        count++;
    return count;
}

static size_t first_line_length(const struct line_queue *queue)
{
    const char *line = queue->first->text + queue->first->start;

    return (size_t)((const char *)rawmemchr(line, '\n') - line) + 1;
}

static void remove_first_line(struct line_queue *queue)
{
    struct line_chunk *chunk = queue->first;
    size_t length = first_line_length(queue);

    queue->bytes -= length;
    queue->lines--;
    chunk->start += length;
    if (chunk->start < chunk->end)
        return;
    queue->first = chunk->next;
    if (!queue->first)
        queue->last = NULL;
    free(chunk);
}

static size_t insert(struct line_queue *queue, const struct buffer *lines, bool as_oldest)
{
    struct line_chunk *chunk = lines->length ? malloc(sizeof *chunk + lines->length) : NULL;
    size_t lost = 0;

    if (!chunk)
        return count_lines(lines);

    struct line_chunk **link = as_oldest || !queue->last ? &queue->first : &queue->last->next;
    *chunk = (struct line_chunk){ .next = *link, .end = lines->length };
    memcpy(chunk->text, lines->data, lines->length);
    *link = chunk;
    if (!chunk->next)
        queue->last = chunk;
    queue->bytes += lines->length;
    queue->lines += count_lines(lines);
    for (; queue->first && queue->bytes > queue->limit_bytes; lost++)
        remove_first_line(queue);
    return lost;
}

size_t line_queue_add(struct line_queue *queue, const struct buffer *lines)
{
    return insert(queue, lines, false);
}

size_t line_queue_put_back(struct line_queue *queue, const struct buffer *lines)
{
    return insert(queue, lines, true);
}

size_t line_queue_take(struct line_queue *queue, size_t max_lines, size_t max_bytes,
                       struct buffer *batch)
{
    size_t taken = 0;

    buffer_truncate(batch, 0);
    for (; queue->first && taken < max_lines; taken++) {
        size_t length = first_line_length(queue);

        if (taken && batch->length + length > max_bytes)
            break;
        buffer_append(batch, queue->first->text + queue->first->start, length);
        if (batch->failed)
            break;
        remove_first_line(queue);
    }
    return taken;
}

void line_queue_free(struct line_queue *queue)
{
    for (struct line_chunk *chunk; (chunk = queue->first); free(chunk))
        queue->first = chunk->next;
    *queue = (struct line_queue){ .limit_bytes = queue->limit_bytes };
}
