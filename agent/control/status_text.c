/* The status for people. The agent may be of another version, so any member may be missing. */
#include "agent/control/status_json.h"

#include "exporters/format/jsonify.h"
#include "exporters/format/wire_text.h"

#include <time.h>

/* Adds nothing if the member is not a text. */
static void add_member(struct buffer *out, const char *before, const json_t *object,
                       const char *key, const char *after)
{
    const char *text = json_string_value(json_object_get(object, key));

    if (!text)
        return;
    buffer_add(out, before);
    wire_add_printable(out, text);
    buffer_add(out, after);
}

static double number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static void add_head(struct buffer *out, const json_t *status)
{
    add_member(out, "hpmon ", status, "version", "");
    buffer_printf(out, ", process %.0f\n", number(status, "pid"));
    add_member(out, "Serving ", status, "url", "\n");
    if (json_is_number(json_object_get(status, "pause_left_seconds")))
        buffer_printf(out, "Paused for another %.0f s\n", number(status, "pause_left_seconds"));
    else if (json_is_true(json_object_get(status, "paused")))
        buffer_add(out, "Paused until `hpmon resume`\n");
    add_member(out, "The last reload failed: ", status, "reload_error", "\n");
}

static void add_config(struct buffer *out, json_t *config)
{
    const char *key;
    json_t *value;

    buffer_add(out, "\nConfig:\n");
    json_object_foreach(config, key, value) {
        if (json_is_null(value) || (json_is_array(value) && !json_array_size(value)))
            continue;
        buffer_printf(out, "  %s: ", key);
        buffer_add_json(out, json_incref(value), JSON_ENCODE_ANY | JSON_REAL_PRECISION(12));
    }
}

static void add_group(struct buffer *out, const json_t *group)
{
    json_t *states = json_object_get(group, "cpus"), *count;
    const char *state, *separator = " ";

    add_member(out, "  ", group, "name", ":");
    json_object_foreach(states, state, count) {
        json_int_t cpus = json_integer_value(count);

        buffer_printf(out, "%s%s on %lld CPU%s", separator, state, cpus, cpus == 1 ? "" : "s");
        separator = ", ";
    }
    buffer_add_char(out, '\n');
    add_member(out, "    ", group, "reason", "\n");
}

/* A collector has a name, a GPU driver has a vendor, and a GPU has neither. */
static void add_task(struct buffer *out, const json_t *task)
{
    add_member(out, "  ", task, "name", "");
    add_member(out, "  ", task, "vendor", "");
    add_member(out, ": ", task, "state", "\n");
    add_member(out, "    ", task, "reason", "\n");
}

static void add_sink(struct buffer *out, const json_t *sink)
{
    time_t when = (time_t)number(sink, "last_error_timestamp_seconds");
    char heading[64] = "";
    struct tm local;

    add_member(out, "  ", sink, "name",
               json_is_true(json_object_get(sink, "failing")) ? ": failing\n" : ": ok\n");
    buffer_printf(out, "    backlog: %.0f points, %.0f bytes in memory, %.0f on disk\n",
                  number(sink, "backlog_points"), number(sink, "queued_bytes"),
                  number(sink, "spooled_bytes"));
    add_member(out, "    spool: ", sink, "spool_dir", "\n");
    buffer_printf(out, "    points: %.0f sent, %.0f dropped\n", number(sink, "sent_points"),
                  number(sink, "dropped_points"));
    if (localtime_r(&when, &local))
        strftime(heading, sizeof heading, "    last error, at %F %T: ", &local);
    add_member(out, heading, sink, "last_error", "\n");
}

static void add_loan(struct buffer *out, const json_t *loan)
{
    add_member(out, "  CPUs ", loan, "cpus", "");
    buffer_printf(out, " to uid %.0f, process %.0f", number(loan, "uid"), number(loan, "pid"));
    add_member(out, " (", loan, "program", ")");
    buffer_printf(out, ", %s %.0f s ago\n",
                  json_is_true(json_object_get(loan, "requested")) ? "which asked" : "noticed",
                  number(loan, "seconds"));
}

static void add_list(struct buffer *out, const char *heading, const json_t *list,
                     void (*add_item)(struct buffer *out, const json_t *item))
{
    if (json_array_size(list))
        buffer_printf(out, "\n%s:\n", heading);
    for (size_t i = 0; i < json_array_size(list); i++)
        add_item(out, json_array_get(list, i));
}

static void add_lending(struct buffer *out, const json_t *lending)
{
    const json_t *loans = json_object_get(lending, "loans");
    double unlisted = number(lending, "loan_count") - (double)json_array_size(loans);

    add_list(out, "Loans", loans, add_loan);
    if (unlisted > 0)
        buffer_printf(out, "  and %.0f more\n", unlisted);
    if (json_is_number(json_object_get(lending, "lock_owner_uid")))
        buffer_printf(out, "\nLIKWID's lock file lends the whole node to uid %.0f\n",
                      number(lending, "lock_owner_uid"));
}

static void add_gpu(struct buffer *out, const json_t *gpu)
{
    buffer_printf(out, "  %.0f", number(gpu, "gpu"));
    add_member(out, ", ", gpu, "model", "");
    add_member(out, " at ", gpu, "device", "");
    add_task(out, gpu);
}

static void add_gpus(struct buffer *out, const json_t *status)
{
    const json_t *gpus = json_object_get(status, "gpus");
    const json_t *drivers = json_object_get(gpus, "drivers");

    add_list(out, "GPU drivers", drivers, add_task);
    add_list(out, "GPUs", json_object_get(gpus, "devices"), add_gpu);
    if (json_is_true(json_object_get(gpus, "holds_driver")) &&
        (json_is_true(json_object_get(status, "paused")) || !json_array_size(drivers)))
        buffer_add(out, "\nA GPU driver is still held, by a call that has not returned\n");
}

int status_as_text(const char *json, struct buffer *out, struct error *err)
{
    json_error_t mistake;
    json_t *status = json_loads(json, 0, &mistake);

    if (!status)
        return error_set(err, EPROTO, "cannot read the agent's answer: %s", mistake.text);
    add_head(out, status);
    add_config(out, json_object_get(status, "config"));
    add_list(out, "Groups, in the last rotation", json_object_get(status, "groups"), add_group);
    add_list(out, "Host collectors", json_object_get(status, "host_collectors"), add_task);
    add_list(out, "Job collectors", json_object_get(status, "job_collectors"), add_task);
    add_gpus(out, status);
    add_lending(out, json_object_get(status, "lending"));
    add_list(out, "Sinks", json_object_get(status, "sinks"), add_sink);
    json_decref(status);
    return out->failed ? error_no_memory(err) : 0;
}
