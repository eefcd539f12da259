#include "agent/control_request.h"

#include "common/text.h"

#include <string.h>
#include <sys/param.h>

enum { LONGEST_PAUSE_DAYS = 365 };

static int read_pause(char *argument, struct control_request *request, struct error *err)
{
    int rc = text_to_duration(argument, &request->duration_ns, err);

    if (rc || (request->duration_ns >= NS_PER_MS &&
               request->duration_ns <= NS_PER_S * 86400 * LONGEST_PAUSE_DAYS))
        return rc;
    error_record(err, EINVAL, "a pause of %.40s is out of range", argument);
    return error_remedy(err, "choose from 1ms to %dd, or give no time", LONGEST_PAUSE_DAYS);
}

static const struct verb {
    const char *name;
    struct control_request request;
    int (*read_argument)(char *argument, struct control_request *request, struct error *err);
} verbs[] = {
    { "status", { CONTROL_STATUS, .needs_root = false } },
    { "pause", { CONTROL_PAUSE, .needs_root = true }, read_pause },
    { "resume", { CONTROL_RESUME, .needs_root = true } },
};

static int parse_line(char *line, struct control_request *request, struct error *err)
{
    const char *name = strsep(&line, " ");
    char *argument = line ? text_trim(line) : NULL;

    for (const struct verb *verb = verbs; verb < verbs + COUNT_OF(verbs); verb++) {
        if (strcasecmp(verb->name, name) != 0)
            continue;
        *request = verb->request;
        if (!argument || !*argument)
            return 0;
        if (!verb->read_argument)
            return error_set(err, EINVAL, "%s does not expect \"%.40s\"", verb->name, argument);
        return verb->read_argument(argument, request, err);
    }
    return error_set(err, EINVAL, "the agent knows no request \"%.40s\"", name);
}

int control_request_parse(const char *bytes, size_t length, struct control_request *request,
                          struct error *err)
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
    return parse_line(line, request, err);
}
