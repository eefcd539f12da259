/* hpmon job: the report of a job, from the running agent. */
#include "agent/commands/commands.h"

#include "agent/reports/report_json.h"
#include "agent/reports/report_names.h"
#include "agent/reports/report_text.h"

#include <stdio.h>
#include <string.h>

static int report_as_text(const char *json, struct buffer *text, struct error *err)
{
    struct job_report report;
    int rc = job_report_decode(&report, json, strlen(json), err);

    if (!rc)
        job_report_format(&report, text);
    job_report_free(&report);
    return rc;
}

int command_job(const struct invocation *call, struct error *err)
{
    char line[CONTROL_MAX_REQUEST_BYTES];
    int rc = report_name_check(call->operand, err);

    if (rc)
        return rc;
    snprintf(line, sizeof line, "job %s\n", call->operand);
    return command_ask(call, line, report_as_text, err);
}
