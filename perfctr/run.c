#include "perfctr/run.h"

#include "exporters/table.h"
#include "perfctr/command.h"
#include "perfctr/results.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { EXIT_INTERRUPTED = 255, GRACE_MS = 100 };

struct run {
    const struct options *options;
    struct measurement measurement;
    struct signals signals;
    struct command command;
    bool interrupted;
};

/* Writes and frees the text. */
static int print(struct buffer *text, struct error *err)
{
    int rc = text->failed ? error_no_memory(err) : 0;

    if (!rc && (fputs(buffer_text(text), stdout) == EOF || fflush(stdout)))
        rc = error_set(err, errno, "cannot write to standard output: %s", strerror(errno));
    buffer_free(text);
    return rc;
}

static int print_banner(struct measurement *m, struct error *err)
{
    struct report_info info = results_info(m->machine);
    struct buffer text = { 0 };

    table_banner(&info, &text);
    return print(&text, err);
}

static int print_results(struct measurement *m, struct error *err)
{
    struct report report;
    struct remarks remarks;
    struct buffer text = { 0 };
    int rc = results_make(m, &report, &remarks, err);

    if (rc)
        return rc;
    table_rule(&text);
    table_report(&report, &text);
    rc = print(&text, err);
    remarks_print(&remarks); /* last, or long tables would push them off the screen */
    return rc;
}

static int64_t deadline_in(const struct run *run, int64_t ns)
{
    const struct host *host = run->measurement.machine->host;

    return host->monotonic_ns(host) + ns;
}

/* Returns at the deadline, on an interrupt or, if asked to, once the command has ended. */
static void wait_until(struct run *run, int64_t deadline_ns, bool or_command_ends)
{
    while (!(or_command_ends && command_has_ended(&run->command))) {
        int64_t next_ns = MIN(deadline_ns, session_tend(run->measurement.session));
        enum wakeup wakeup = signals_wait(&run->signals, run->measurement.machine->host, next_ns);

        run->interrupted |= wakeup == WAKE_INTERRUPT;
        if (wakeup == WAKE_INTERRUPT || (wakeup != WAKE_CHILD && next_ns == deadline_ns))
            return;
    }
}

static int prepare(struct run *run, struct error *err)
{
    char **argv = run->options->command;
    int rc = argv ? command_hold(&run->command, argv, &run->signals, err) : 0;

    if (rc)
        return rc;
    raise_descriptor_limit(); /* after the fork, so that the command keeps the user's limit */
    rc = measurement_open(&run->measurement, run->command.pid, err);
    return rc ? rc : print_banner(&run->measurement, err);
}

static int count(struct run *run, struct error *err)
{
    int64_t stethoscope_ns = run->options->stethoscope_ns;

    measurement_start(&run->measurement);

    int rc = run->command.pid ? command_release(&run->command, err) : 0;
    if (rc)
        return rc;
    if (stethoscope_ns)
        wait_until(run, deadline_in(run, stethoscope_ns), false);
    else
        wait_until(run, NO_DEADLINE, true);
    measurement_stop(&run->measurement);
    return 0;
}

/* The command may outlast a stethoscope. Ctrl-C reaches it too, so it gets a moment to end by
 * itself and give its own status. */
static int finish_command(struct run *run)
{
    if (!run->interrupted)
        wait_until(run, NO_DEADLINE, true);
    if (run->interrupted)
        wait_until(run, deadline_in(run, GRACE_MS * NS_PER_MS), true);
    if (command_has_ended(&run->command))
        return run->command.status;
    command_terminate(&run->command);
    return EXIT_INTERRUPTED;
}

static int count_and_print(struct run *run, int *status, struct error *err)
{
    int rc = prepare(run, err);

    if (rc || (rc = count(run, err)))
        return rc;
    rc = print_results(&run->measurement, err);

    int own_status = run->command.pid ? finish_command(run) : EXIT_SUCCESS;
    if (own_status || !rc)
        *status = own_status;
    return rc;
}

int run_measurement(const struct options *options, int *status, struct error *err)
{
    struct run run = { options };
    int rc = measurement_plan(&run.measurement, options, err);

    *status = EXIT_FAILURE;
    if (!rc && !(rc = signals_open(&run.signals, err))) {
        rc = count_and_print(&run, status, err);
        command_abandon(&run.command);
        signals_close(&run.signals);
    }
    measurement_close(&run.measurement);
    return rc;
}
