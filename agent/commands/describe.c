/* hpmon describe: tells the running agent what the scheduler knows of a job. */
#include "agent/commands/commands.h"

#include "agent/jobs/note.h"
#include "common/log.h"
#include "common/os/control_client.h"

#include <stdlib.h>

static int tell(const struct invocation *call, const char *fact, struct error *err)
{
    struct buffer line = { 0 };
    int rc;

    buffer_add(&line, "describe ");
    job_note_encode(call->command[0], &line);
    buffer_add_char(&line, ' ');
    job_note_encode(fact, &line);
    buffer_add_char(&line, '\n');
    if (line.failed)
        rc = error_no_memory(err);
    else if (line.length > CONTROL_MAX_REQUEST_BYTES)
        rc = error_set(err, EINVAL, "\"%.40s...\" is too long", fact);
    else
        rc = command_ask(call, buffer_text(&line), NULL, err);
    buffer_free(&line);
    return rc;
}

/* Each fact is a request, so that an account which a user has made up cannot spoil the others. */
int command_describe(const struct invocation *call, struct error *err)
{
    int status = EXIT_SUCCESS;

    if (!call->command[1]) {
        log_error("describe needs a fact after the id, such as account=physics");
        return EXIT_USAGE;
    }
    for (char **fact = call->command + 1; *fact; fact++) {
        int rc = tell(call, *fact, err);

        if (rc && rc != -EINVAL && rc != -EREMOTEIO)
            return rc;
        if (rc) {
            log_error("%s", error_text(err));
            status = EXIT_USAGE;
        }
    }
    return status;
}
