#include "common/os/system_ops.h"

#include "common/text.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { SMALL_FILE_BYTES = 64 * 1024, CPU_LIST_BYTES = 5 * MAX_CPUS };

PRINTF_LIKE(4, 0)
static int read_text(const struct system_ops *os, char *text, size_t size, const char *format,
                     va_list args)
{
    struct buffer contents = LOCAL_BUFFER(256);
    char path[PATH_MAX];

    vsnprintf(path, sizeof path, format, args);
    int rc = os->read_file(os, path, SMALL_FILE_BYTES, &contents);
    const char *trimmed = rc ? "" : text_trim(contents.data);
    if ((size_t)snprintf(text, size, "%s", trimmed) >= size)
        rc = -EFBIG;
    buffer_free(&contents);
    return rc;
}

int os_read_text(const struct system_ops *os, char *text, size_t size, const char *path, ...)
{
    va_list args;

    va_start(args, path);
    int rc = read_text(os, text, size, path, args);
    va_end(args);
    return rc;
}

int os_read_number(const struct system_ops *os, int64_t *number, const char *path, ...)
{
    char text[32], *end;
    va_list args;

    va_start(args, path);
    int rc = read_text(os, text, sizeof text, path, args);
    va_end(args);
    if (rc)
        return rc;

    int64_t value = strtoll(text, &end, text_after(text, "0x") ? 16 : 10);
    if (end == text || *end)
        return -EINVAL;
    *number = value;
    return 0;
}

int os_read_cpuset(const struct system_ops *os, struct cpuset *cpus, const char *path, ...)
{
    char text[CPU_LIST_BYTES];
    va_list args;

    va_start(args, path);
    int rc = read_text(os, text, sizeof text, path, args);
    va_end(args);
    if (rc)
        return rc;
    return cpuset_parse(cpus, text) ? 0 : -EINVAL;
}
