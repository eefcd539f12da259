#include "agent/control/request.h"

#include "common/text.h"

#include <string.h>
#include <sys/param.h>

enum { LONGEST_PAUSE_DAYS = 365 };

int control_read_pause(const char *argument, int64_t *duration_ns, struct error *err)
{
    *duration_ns = 0;
    if (!*argument)
        return 0;

    int rc = text_to_duration(argument, duration_ns, err);
    if (rc || (*duration_ns >= NS_PER_MS && *duration_ns <= NS_PER_S * 86400 * LONGEST_PAUSE_DAYS))
        return rc;
    error_record(err, EINVAL, "a pause of %.40s is out of range", argument);
    return error_remedy(err, "choose from 1ms to %dd, or give no time", LONGEST_PAUSE_DAYS);
}

static int parse_line(const struct control_verb *verbs, char *line, struct control_request *request,
                      struct error *err)
{
    const char *name = strsep(&line, " ");
    const char *argument = line ? text_trim(line) : "";

    for (const struct control_verb *verb = verbs; verb->name; verb++) {
        if (strcasecmp(verb->name, name) != 0)
            continue;
        if (*argument && !verb->takes_argument)
            return error_set(err, EINVAL, "%s does not expect \"%.40s\"", verb->name, argument);
        request->verb = verb;
        memcpy(request->argument, argument, strlen(argument) + 1);
        return 0;
    }
    return error_set(err, EINVAL, "the agent knows no request \"%.40s\"", name);
}

int control_request_parse(const struct control_verb *verbs, const char *bytes, size_t length,
                          struct control_request *request, struct error *err)
{
    char line[CONTROL_MAX_REQUEST_BYTES];
    const char *end = length ? memchr(bytes, '\n', MIN(length, sizeof line)) : NULL;

    if (!end && length < sizeof line)
        return error_set(err, EAGAIN, "the request has no end of line");
    if (!end)
        return error_set(err, EINVAL, "the request is longer than %zu bytes", sizeof line);
    if (end > bytes && end[-1] == '\r')
        end--;
    for (const char *c = bytes; c < end; c++)
        if (*c < ' ' || *c > '~')
            return error_set(err, EINVAL, "the request is not printable ASCII");
    memcpy(line, bytes, (size_t)(end - bytes));
    line[end - bytes] = '\0';
    return parse_line(verbs, line, request, err);
}
