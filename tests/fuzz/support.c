#include "support.h"

#include "groups/counting/session.h"
#include "groups/metrics/evaluate.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void fuzz_fail(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: %s does not hold\n", file, line, condition);
    abort();
}

char *fuzz_text(const uint8_t *data, size_t size)
{
    char *text = strndup(size ? (const char *)data : "", size);

    REQUIRE(text);
    return text;
}

bool fuzz_succeeded(int rc, struct error *err)
{
    REQUIRE(rc <= 0);
    REQUIRE(!rc || (err->code == -rc && *err->message));
    *err = (struct error){ 0 };
    return !rc;
}

struct machine *fuzz_open_machine(struct fake_os *fake)
{
    static const char *groups[] = { GROUP_FOLDER }, *cpus[] = { CPU_FOLDER };
    static const char *events[] = { EVENT_FOLDER };
    const struct search_paths paths = { { groups, 1 }, { cpus, 1 }, { events, 1 } };
    struct machine *machine;
    struct error err = { 0 };

    return fuzz_succeeded(machine_open(&fake->os, &paths, &machine, &err), &err) ? machine : NULL;
}

void fuzz_close_machine(struct machine *machine, struct fake_os *fake)
{
    machine_close(machine);
    REQUIRE(fake->open_count == 0);
    fake_free(fake);
}

static void evaluate(const struct plan *plan, const struct counts *counts)
{
    static const int cpus[] = { 0, 1, 2, 3 };
    double variables[VARIABLE_COUNT];

    machine_variables(plan->machine, 1, variables);
    VECTOR_FOR_EACH(metric, &plan->metrics) {
        REQUIRE(!isinf(metric_evaluate(*metric, counts, &(struct scope){ cpus, 1 }, variables)));
        REQUIRE(!isinf(metric_evaluate(*metric, counts, &(struct scope){ cpus, 4 }, variables)));
    }
}

static void measure(struct machine *machine, struct group *group, enum plan_view view)
{
    const struct plan_options options = { view, .pack = true, .cpus = machine->cpus };
    struct error err = { 0 };
    struct session *session;
    struct plan *plan;

    if (!fuzz_succeeded(plan_make(machine, &group, 1, &options, &plan, &err), &err) ||
        !fuzz_succeeded(session_open(plan, &(struct session_target){ 0 }, &session, &err), &err))
        return;
    for (int slice = 0; slice < plan->slice_count; slice++) {
        session_switch(session, (slice_set)1 << slice, false);
        fake_advance(fake_of(machine->os), NS_PER_S);
    }
    session_switch(session, 0, true);
    evaluate(plan, session_counts(session));
    session_close(session);
}

void fuzz_measure_group(struct machine *machine, const char *name)
{
    struct error err = { 0 };
    struct group *group;

    if (fuzz_succeeded(group_load(machine, name, &(struct group_options){ 0 }, &group, &err), &err))
        measure(machine, group, group->metrics.count % 2 ? VIEW_EXPORTS : VIEW_TABLES);
}

void fuzz_measure_events(struct machine *machine, const char *events)
{
    struct error err = { 0 };
    struct group *group;
    int rc = group_from_events(machine, events, &(struct group_options){ 0 }, &group, &err);

    if (fuzz_succeeded(rc, &err))
        measure(machine, group, VIEW_TABLES);
}
