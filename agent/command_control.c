/* hpmon status, pause and resume: requests to the running agent. */
#include "agent/commands.h"

#include "agent/control_request.h"
#include "agent/control_socket.h"
#include "agent/status_report.h"

#include <stdio.h>
#include <string.h>

static int ask(const struct invocation *call, const char *line, struct buffer *body,
               struct error *err)
{
    if (call->config->control_socket)
        return control_socket_ask(call->config->control_socket, line, body, err);
    error_record(err, ENOENT, "the control socket is off");
    return error_remedy(err, "give control_socket a path, and restart the agent");
}

static int order(const struct invocation *call, const char *line, struct error *err)
{
    struct buffer body = { 0 };
    int rc = ask(call, line, &body, err);

    buffer_free(&body);
    return rc;
}

int command_status(const struct invocation *call, struct error *err)
{
    struct buffer json = { 0 }, text = { 0 };
    int rc = ask(call, "status\n", &json, err);

    if (!rc && !call->json)
        rc = status_as_text(buffer_text(&json), &text, err);
    if (!rc)
        fputs(buffer_text(call->json ? &json : &text), stdout);
    buffer_free(&json);
    buffer_free(&text);
    return rc;
}

int command_pause(const struct invocation *call, struct error *err)
{
    char line[CONTROL_MAX_REQUEST_BYTES + 1];
    struct control_request request;

    snprintf(line, sizeof line, "pause %s\n", call->operand ? call->operand : "");

    int rc = control_request_parse(line, strlen(line), &request, err);
    /* A script's unset variable must not pause for ever. */
    if (!rc && call->operand && !request.duration_ns)
        rc = error_set(err, EINVAL, "the time is empty");
    return rc ? rc : order(call, line, err);
}

int command_resume(const struct invocation *call, struct error *err)
{
    return order(call, "resume\n", err);
}
