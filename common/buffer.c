#include "common/buffer.h"

#include "common/arena.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool buffer_reserve(struct buffer *buffer, size_t more)
{
    if (buffer->failed)
        return false;
    if (more < buffer->capacity - buffer->length)
        return true;

    size_t needed = buffer->length + more + 1, capacity = needed + needed / 2 + 64;
    char *on_heap = buffer->is_local ? NULL : buffer->data;
    char *data = more >= SIZE_MAX / 4 ? NULL
                 : buffer->arena      ? arena_array(buffer->arena, capacity, 1)
                                      : realloc(on_heap, capacity);
    if (!data) {
        buffer->failed = true;
        return false;
    }
    if (buffer->is_local)
        memcpy(data, buffer->data, buffer->length + 1);
    buffer->is_local = buffer->arena != NULL;
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    for (size_t length = 0; buffer_reserve(buffer, length);) {
        size_t room = buffer->capacity - buffer->length;
        va_list args;

        va_start(args, format);
        length = (size_t)vsnprintf(buffer->data + buffer->length, room, format, args);
        va_end(args);
        if (length < room) {
            buffer->length += length;
            return;
        }
        buffer->data[buffer->length] = '\0';
    }
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

void buffer_truncate(struct buffer *buffer, size_t length)
{
    if (length < buffer->length) {
        buffer->length = length;
        buffer->data[length] = '\0';
    }
    if (!length)
        buffer->failed = false;
}

void buffer_free(struct buffer *buffer)
{
    if (!buffer->is_local)
        free(buffer->data);
    *buffer = (struct buffer){ 0 };
}

int buffer_write(const struct buffer *buffer, int fd)
{
    for (size_t done = 0; done < buffer->length;) {
        ssize_t more = write(fd, buffer->data + done, buffer->length - done);

        if (more < 0)
            return -errno;
        done += (size_t)more;
    }
    return 0;
}
