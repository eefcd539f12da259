#include "common/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

void log_message(enum log_level level, const char *format, ...)
{
    static const char *const tags[] = { "error: ", "warning: ", "" };
    char line[2048];
    va_list args;

    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    for (char *c = line; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            *c = '?';
    fprintf(stderr, "%s: %s%s\n", program_invocation_short_name, tags[level], line);
}
