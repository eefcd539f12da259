#include "perfctr/measurement.h"

#include "collectors/access.h"
#include "common/log.h"
#include "groups/status.h"
#include "groups/vendor_events.h"
#include "perfctr/remarks.h"

#include <string.h>
#include <unistd.h>

/* pmu/terms/, with or without perf's modifiers. */
static bool has_perf_form(const char *text)
{
    const char *first = strchr(text, '/'), *last = strrchr(text, '/');

    return first && first != text && *text != '.' && strchr(first + 1, '/') == last &&
           !last[1 + strspn(last + 1, "uk")];
}

static bool is_event_string(const char *text)
{
    bool is_path = strchr(text, '/') && !access(text, F_OK);

    return !is_path && (strpbrk(text, ":,") || has_perf_form(text));
}

/* 1 if some core type knows the name, 0 if none does, or the failure to read the lists. */
static int is_event_name(struct machine *machine, const char *name, struct error *err)
{
    const struct vendor_lists *lists;
    const struct description *listed = NULL;
    struct error unused;

    for (size_t type = 0; type < machine->core_type_count; type++)
        if (description_event(machine->core_types[type].description, name, NULL))
            return 1;

    struct error unreadable;
    if (vendor_lists_load(machine, &lists, &unreadable)) {
        *err = unreadable;
        return error_negative(err->code);
    }
    return vendor_event_find(machine, machine->core_types, NULL, &name, &listed, &unused) || listed;
}

/* A lone word is a group or its file before it is an event. */
static int load_group(struct machine *machine, const char *text, struct group **out,
                      struct error *err)
{
    const struct group_options options = { 0 };

    if (!is_event_string(text)) {
        int rc = group_load(machine, text, &options, out, err);
        if (rc != -ENOENT || strchr(text, '/') || strcasestr(text, ".txt"))
            return rc;
        if ((rc = is_event_name(machine, text, err)) < 0)
            return rc;
        if (!rc && !strchr(text, '.')) {
            vendor_lists_advise(machine, err);
            return -ENOENT;
        }
    }
    return group_from_events(machine, text, &options, out, err);
}

static int introduce_group(const struct group *group, struct error *err)
{
    if (group->problem) {
        *err = *group->problem;
        return error_prefix(err, "%s", group->name);
    }
    VECTOR_FOR_EACH(mistake, &group->mistakes)
        log_warning("%s", error_text(*mistake));
    VECTOR_FOR_EACH(note, &group->notes)
        log_info("%s: %s", group->name, *note);
    return 0;
}

/* Capabilities, the sysctl and security modules all have a say, so only the kernel can tell. */
static bool may_count_whole_cpu(const struct host *host, int cpu, struct error *why_not)
{
    static const struct kernel_event clock = { PERF_TYPE_SOFTWARE,
                                               { PERF_COUNT_SW_CPU_CLOCK },
                                               true };
    struct kernel_group group;
    int rc = kernel_group_open(&group, host, &clock, 1, &(struct kernel_target){ EVERY_TASK, cpu });

    kernel_group_close(&group, host);
    if (rc != -EACCES && rc != -EPERM)
        return true;
    access_explain(host, -rc, true, why_not);
    return false;
}

static int make_plan(struct measurement *m, const struct options *options, struct error *err)
{
    struct plan_options wishes = { VIEW_TABLES, .pack = true, .cpus = m->cpus.set };

    wishes.per_task = options->only_command ||
                      !may_count_whole_cpu(m->machine->host, m->cpus.cpus[0], &m->cpu_wide_refusal);
    if (wishes.per_task && !options->command) {
        *err = m->cpu_wide_refusal;
        return error_prefix(err, "without a command, whole CPUs must be counted");
    }
    return plan_make(m->machine, &m->group, 1, &wishes, &m->plan, err);
}

int measurement_plan(struct measurement *m, const struct options *options, struct error *err)
{
    struct search_paths paths;
    int rc = options_search_paths(options, &paths, &m->arena, err);

    if (!rc)
        rc = machine_open(&host_linux, &paths, &m->machine, err);
    if (!rc)
        rc = cpu_list_make(&m->cpus, options->cpus, m->machine, err);
    if (!rc)
        rc = load_group(m->machine, options->group, &m->group, err);
    if (!rc)
        rc = introduce_group(m->group, err);
    return rc ? rc : make_plan(m, options, err);
}

static int check_usable(struct measurement *m, struct error *err)
{
    struct remarks remarks = { &m->arena, m->group };

    VECTOR_FOR_EACH(event, &m->group->events)
        for (size_t i = 0; i < m->cpus.count && !(*event)->incidental; i++) {
            struct status status =
                metric_status(*event, session_counts(m->session), m->cpus.cpus[i]);

            if (!status.reason)
                return 0;
            if (!remarks_add(&remarks, *event, "cannot be counted", status.reason))
                return error_no_memory(err);
        }
    remarks_print(&remarks);
    return error_set(err, ENOTSUP, "no event of the group %s can be counted", m->group->name);
}

static void announce_scope(const struct measurement *m)
{
    static const char *const scope = "counting only the command, its threads and its children";

    if (m->cpu_wide_refusal.code)
        log_info("%s: %s", scope, m->cpu_wide_refusal.message);
    else if (m->plan->options.per_task)
        log_info("%s", scope);
}

int measurement_open(struct measurement *m, pid_t pid, struct error *err)
{
    const struct session_target target = { pid, .start_on_exec = true };
    int rc = session_open(m->plan, &target, &m->session, err);

    if (!rc)
        rc = check_usable(m, err);
    if (!rc)
        announce_scope(m);
    return rc;
}

/* All slices at once: where they do not fit together, the kernel makes them take turns. */
void measurement_start(struct measurement *m)
{
    session_switch(m->session, EVERY_SLICE, false);
}

void measurement_stop(struct measurement *m)
{
    session_switch(m->session, 0, true);
}

void measurement_close(struct measurement *m)
{
    session_close(m->session);
    machine_close(m->machine);
    arena_free(&m->arena);
}
