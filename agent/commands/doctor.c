/* hpmon doctor: whether this node counts, and what to change if it does not. */
#include "agent/commands/commands.h"

#include "agent/doctor/doctor.h"

#include <stdio.h>

int command_doctor(const struct invocation *call, struct error *err)
{
    struct doctor doctor;
    struct buffer report = { 0 };
    int rc = doctor_examine(&doctor, call->os, call->config, err);

    if (!rc) {
        (call->json ? doctor_write_json : doctor_write_text)(&doctor, &report);
        rc = report.failed ? error_no_memory(err) : doctor_exit_status(&doctor);
    }
    if (rc >= 0)
        fputs(buffer_text(&report), stdout);
    buffer_free(&report);
    doctor_close(&doctor);
    return rc;
}
