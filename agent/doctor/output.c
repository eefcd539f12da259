/* The doctor's report, for people and as JSON. Names and messages may hold any bytes. */
#include "agent/doctor/doctor.h"

#include "exporters/format/jsonify.h"
#include "exporters/format/wire_text.h"
#include "groups/metrics/status.h"

#include <stdlib.h>
#include <string.h>

static const char *const level_names[] = { [FINDING_OK] = "ok",
                                           [FINDING_UNKNOWN] = "unknown",
                                           [FINDING_WARNING] = "warning",
                                           [FINDING_PROBLEM] = "problem" };

static void add_column(struct buffer *out, const char *text, size_t width)
{
    size_t end = out->length + width;

    wire_add_printable(out, text);
    buffer_printf(out, "%*s", out->length < end ? (int)(end - out->length) : 1, "");
}

static void add_row(struct buffer *out, const char *verdict, const char *name, const char *text)
{
    buffer_add(out, "  ");
    add_column(out, verdict, 13);
    add_column(out, name, 13);
    wire_add_printable(out, text);
}

/* A remedy is given once: by a check, or else by the first group that needs it. */
static bool needs_remedy(const struct doctor *d, const struct trial *trial)
{
    if (!*trial->reason.remedy || trial->state == STATE_UNSUPPORTED ||
        trial->state == STATE_DENIED || trial->reason.code == EMFILE)
        return false;
    for (const struct trial *earlier = d->trials.items; earlier < trial; earlier++)
        if (!strcmp(earlier->reason.remedy, trial->reason.remedy))
            return false;
    return true;
}

static void add_trial(const struct doctor *d, const struct trial *trial, struct buffer *out)
{
    bool counts = trial->state == STATE_MEASURING;

    add_row(out,
            counts                 ? "counts"
            : trial->cpus_counting ? "partly"
                                   : state_name(trial->state),
            trial->group, "");
    if (trial->cpus_counting)
        buffer_printf(out, "on %d of %d CPUs tried%s", trial->cpus_counting, trial->cpus_tried,
                      counts ? "" : ": ");
    wire_add_printable(out, trial->reason.message);
    VECTOR_FOR_EACH(name, &trial->lacks) {
        buffer_add(out, name == trial->lacks.items ? "; without " : ", ");
        wire_add_printable(out, *name);
    }
    if (needs_remedy(d, trial)) {
        buffer_add_char(out, '\n');
        add_row(out, "", "  remedy:", trial->reason.remedy);
    }
    buffer_add_char(out, '\n');
}

static void add_ready_files(const struct finding *finding, struct buffer *out)
{
    VECTOR_FOR_EACH(file, &finding->ready_files) {
        if (file == finding->ready_files.items)
            add_row(out, "", "  ready:", "for hpmon.service, copy ");
        else
            add_row(out, "", "", "or ");
        wire_add_printable(out, file->path);
        buffer_printf(out, " into %s/\n", file->folder);
    }
}

void doctor_write_text(const struct doctor *d, struct buffer *out)
{
    int status = doctor_exit_status(d);

    buffer_add(out, "Checks:\n");
    VECTOR_FOR_EACH(finding, &d->findings) {
        add_row(out, level_names[finding->level], finding->check, finding->text.message);
        if (*finding->text.remedy) {
            buffer_add_char(out, '\n');
            add_row(out, "", "  remedy:", finding->text.remedy);
        }
        buffer_add_char(out, '\n');
        add_ready_files(finding, out);
    }
    VECTOR_FOR_EACH(trial, &d->trials) {
        if (trial == d->trials.items || trial->configured != trial[-1].configured)
            buffer_add(out, trial->configured ? "\nThe agent's groups:\n" : "\nOther groups:\n");
        add_trial(d, trial, out);
    }
    buffer_printf(out, "\n%s\n",
                  status == EXIT_SUCCESS ? "Each of the agent's groups that this CPU has counts. "
                                           "`hpmon verify` checks the numbers."
                  : status == EXIT_SOME_PROBLEM ? "The agent would measure only in part."
                                                : "The agent would measure nothing.");
}

static json_t *jsonify_finding(const struct finding *finding)
{
    json_t *files = json_array();

    VECTOR_FOR_EACH(file, &finding->ready_files)
        jsonify_add(&files,
                    json_pack("{so ss}", "path", jsonify_text(file->path), "folder", file->folder));
    return json_pack("{ss ss so so so}", "check", finding->check, "result",
                     level_names[finding->level], "message", jsonify_text(finding->text.message),
                     "remedy", jsonify_text(finding->text.remedy), "ready_files", files);
}

static json_t *jsonify_trial(const struct trial *trial)
{
    json_t *lacks = json_array();

    VECTOR_FOR_EACH(name, &trial->lacks)
        jsonify_add(&lacks, jsonify_text(*name));
    return json_pack("{so sb ss si si so so so}", "group", jsonify_text(trial->group), "configured",
                     trial->configured, "state", state_name(trial->state), "cpus_tried",
                     trial->cpus_tried, "cpus_counting", trial->cpus_counting, "lacks", lacks,
                     "message", jsonify_text(trial->reason.message), "remedy",
                     jsonify_text(trial->reason.remedy));
}

void doctor_write_json(const struct doctor *d, struct buffer *out)
{
    json_t *checks = json_array(), *groups = json_array();

    VECTOR_FOR_EACH(finding, &d->findings)
        jsonify_add(&checks, jsonify_finding(finding));
    VECTOR_FOR_EACH(trial, &d->trials)
        jsonify_add(&groups, jsonify_trial(trial));

    json_t *report = json_pack("{ss si so so}", "version", HPMON_VERSION, "exit_status",
                               doctor_exit_status(d), "checks", checks, "groups", groups);
    buffer_add_json(out, report, JSON_INDENT(2));
}
