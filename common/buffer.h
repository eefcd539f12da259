/* Growing bytes. A zeroed buffer is empty. A failed allocation is remembered in `failed` and
 * later appends do nothing, so a writer checks once, at its end. */
#pragma once

#include "common/base.h"

struct buffer {
    char *data; /* NULL until the first append; then followed by a NUL */
    size_t length, capacity;
    bool failed;
};

void buffer_append(struct buffer *buffer, const void *bytes, size_t length);
void buffer_add(struct buffer *buffer, const char *text);
void buffer_add_char(struct buffer *buffer, char c);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

/* The contents as a string, never NULL. */
const char *buffer_text(const struct buffer *buffer);
/* Shortens the contents and keeps the memory. Cutting to 0 also forgets a failure. */
void buffer_truncate(struct buffer *buffer, size_t length);
void buffer_free(struct buffer *buffer);

/* Writes all of the contents. Returns 0 or -errno. */
int buffer_write(const struct buffer *buffer, int fd);
