/* Growing bytes. A zeroed buffer is empty. A failed allocation is remembered in `failed` and
 * later appends do nothing, so a writer checks once, at its end. */
#pragma once

#include "common/base.h"

#include <string.h>

struct buffer {
    char *data; /* NULL until the first append; then followed by a NUL */
    size_t length, capacity;
    bool failed;
    bool is_local;       /* `data` is not on the heap */
    struct arena *arena; /* if set, it grows there and not on the heap */
};

/* One that allocates only if it outgrows this much of the enclosing block's stack. Free it. */
#define LOCAL_BUFFER(bytes) ((struct buffer){ (char[bytes]){ 0 }, 0, bytes, .is_local = true })

/* Makes room for `more` bytes and the NUL after them. */
bool buffer_reserve(struct buffer *buffer, size_t more);

/* These three are inline, since a page takes tens of thousands of short pieces. */
static inline void buffer_append(struct buffer *buffer, const void *bytes, size_t length)
{
    bool has_room = !buffer->failed && length < buffer->capacity - buffer->length;

    if (!has_room && !buffer_reserve(buffer, length))
        return;

    char *end = buffer->data + buffer->length;
    buffer->length += length;
    if (length)
        memcpy(end, bytes, length);
    end[length] = '\0';
}

static inline void buffer_add(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

static inline void buffer_add_char(struct buffer *buffer, char c)
{
    buffer_append(buffer, &c, 1);
}

void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

/* The contents as a string, never NULL. */
const char *buffer_text(const struct buffer *buffer);
/* Shortens the contents and keeps the memory. Cutting to 0 also forgets a failure. */
void buffer_truncate(struct buffer *buffer, size_t length);
void buffer_free(struct buffer *buffer);

/* Writes all of the contents. Returns 0 or -errno. */
int buffer_write(const struct buffer *buffer, int fd);
