#include "common/log.h"

#include "common/buffer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

/* Without stdio, whose lock a signal handler must not wait for. */
void log_message(enum log_level level, const char *format, ...)
{
    static const char *const tags[] = { "error: ", "warning: ", "" };
    enum { LONGEST_TEXT = 2047 };
    char line[LONGEST_TEXT + 128];
    char *end = line + snprintf(line, sizeof line, "%.100s: %s", program_invocation_short_name,
                                tags[level]);
    va_list args;

    va_start(args, format);
    vsnprintf(end, LONGEST_TEXT + 1, format, args);
    va_end(args);
    for (; *end; end++)
        if ((unsigned char)*end < ' ' || *end == 0x7f)
            *end = '?';
    *end++ = '\n';
    buffer_write(&(struct buffer){ line, (size_t)(end - line) }, STDERR_FILENO);
}
