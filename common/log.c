#include "common/log.h"

#include "common/buffer.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

static void (*redirected)(const char *line, size_t length);

void log_redirect(void (*take)(const char *line, size_t length))
{
    redirected = take;
}

int log_write(const char *line, size_t length)
{
    return buffer_write(&(struct buffer){ (char *)line, length }, STDERR_FILENO);
}

/* Without stdio, whose lock a signal handler must not wait for. */
void log_arguments(enum log_level level, const char *format, va_list args)
{
    static const char *const tags[] = { "error: ", "warning: ", "" };
    enum { LONGEST_TEXT = 2047 };
    char line[LONGEST_TEXT + 128];
    char *end = line + snprintf(line, sizeof line, "%.100s: %s", program_invocation_short_name,
                                tags[level]);

    vsnprintf(end, LONGEST_TEXT + 1, format, args);
    for (; *end; end++)
        if ((unsigned char)*end < ' ' || *end == 0x7f)
            *end = '?';
    *end++ = '\n';
    if (redirected)
        redirected(line, (size_t)(end - line));
    else
        log_write(line, (size_t)(end - line));
}

void log_message(enum log_level level, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    log_arguments(level, format, args);
    va_end(args);
}
