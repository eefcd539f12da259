#include "exporters/push/partial_write.h"

#include <stdlib.h>
#include <string.h>

static size_t count_parts(const char *text, const char *part, const char **after_last)
{
    size_t count = 0;

    for (; (text = strstr(text, part)); count++)
        *after_last = text += strlen(part);
    return count;
}

size_t partial_write_count(const char *body)
{
    const char *rest = NULL;

    /* Version 3 lists the lines. A quote within a point is escaped, so no point looks like this. */
    if (strstr(body, "\"partial write of line protocol occurred\""))
        return count_parts(body, "\"line_number\":", &rest);
    /* Versions 1 and 2 end with a number, which leaves out the lines that they could not parse. */
    if (!strstr(body, "partial write") || !count_parts(body, " dropped=", &rest))
        return 0;

    size_t dropped = strtoul(rest, NULL, 10);
    return dropped + count_parts(body, "unable to parse '", &rest);
}
