#include "facts.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int open_beside(const char *suffix, int flags)
{
    const char *name = getenv("NVML_STAND_IN");
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s%s", name ? name : "", suffix);
    return name ? open(path, flags | O_CLOEXEC) : -1;
}

void facts_load(struct facts *facts)
{
    int fd = open_beside("", O_RDONLY);
    ssize_t length = fd < 0 ? 0 : read(fd, facts->text + 1, sizeof facts->text - 2);

    facts->text[0] = '\n';
    facts->text[length < 0 ? 1 : length + 1] = '\0';
    if (fd >= 0)
        close(fd);
}

const char *facts_find(const struct facts *facts, int owner, const char *key)
{
    char start[128];
    int length = snprintf(start, sizeof start, "\n%d %s ", owner, key);
    const char *line = strstr(facts->text, start);

    return line ? line + length : NULL;
}

bool facts_number(const struct facts *facts, int owner, const char *key, double at, double *number)
{
    const char *text = facts_find(facts, owner, key);
    char *end;

    if (!text)
        return false;
    *number = strtod(text, &end);
    if (*end == ' ') {
        double rate = strtod(end, &end);

        *number += rate * (at - strtod(end, NULL));
    }
    return true;
}

double facts_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void facts_log(int owner, const char *what, const char *call)
{
    int fd = open_beside(".log", O_WRONLY | O_APPEND);
    char line[128];
    int length = snprintf(line, sizeof line, "%d %s %s\n", owner, what, call);

    if (fd >= 0 && (write(fd, line, (size_t)length) < 0 || close(fd)))
        abort();
}
