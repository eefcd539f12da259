/* hpmon job: the report of a job, from the running agent. */
#include "agent/commands/commands.h"

#include "agent/reports/report_json.h"
#include "agent/reports/report_text.h"

#include <stdio.h>

static int print_text(const struct buffer *json, struct error *err)
{
    struct job_report report;
    struct buffer text = { 0 };
    int rc = job_report_decode(&report, json->data, json->length, err);

    if (!rc)
        job_report_format(&report, &text);
    if (!rc && text.failed)
        rc = error_no_memory(err);
    if (!rc)
        fputs(buffer_text(&text), stdout);
    job_report_free(&report);
    buffer_free(&text);
    return rc;
}

int command_job(const struct invocation *call, struct error *err)
{
    char line[CONTROL_MAX_REQUEST_BYTES];
    struct buffer json = { 0 };
    int rc = job_id_check(call->operand, err);

    if (rc)
        return rc;
    snprintf(line, sizeof line, "job %s\n", call->operand);
    rc = command_ask(call, line, &json, err);
    if (!rc && call->json)
        fputs(buffer_text(&json), stdout);
    else if (!rc)
        rc = print_text(&json, err);
    buffer_free(&json);
    return rc;
}
