/* hpmon groups: lists the groups, or explains one. It opens no counter. */
#include "agent/commands/commands.h"

#include "agent/series/exported_metrics.h"
#include "common/log.h"

#include <stdio.h>

/* Why this machine can give none of what the group is about, or NULL. */
static const struct error *obstacle(const struct group *group)
{
    const struct error *first = group->problem;

    VECTOR_FOR_EACH(metric, &group->exports) {
        if ((*metric)->incidental)
            continue;
        if (metric_any_variant(*metric))
            return NULL;
        if (!first)
            first = metric_problem(*metric);
    }
    return first;
}

static void print_list(const struct cpu_counters *cpu_counters)
{
    const char *heading = "\nNot on this machine:\n";

    printf("Groups on this machine (%s):\n", cpu_counters->machine->description->title);
    VECTOR_FOR_EACH(group, &cpu_counters->groups)
        if (!obstacle(*group))
            printf("  %-12s %s\n", (*group)->name, (*group)->summary);
    VECTOR_FOR_EACH(group, &cpu_counters->groups)
        if (obstacle(*group)) {
            printf("%s  %-12s %s\n", heading, (*group)->name, obstacle(*group)->message);
            heading = "";
        }
    printf("\n`hpmon groups NAME` explains one.\n");
}

static int list(struct cpu_counters *cpu_counters, const struct config *config, struct error *err)
{
    struct names names = { 0 };
    int rc = group_file_list(&cpu_counters->machine->catalogue, NULL, &names, err);

    if (rc)
        return rc;
    VECTOR_FOR_EACH(name, &names)
        if (cpu_counters_add_group(cpu_counters, config, (struct config_name){ *name }, err))
            log_warning("%s", error_text(err));
    print_list(cpu_counters);
    return 0;
}

static void print_row(const char *name, const char *text, const struct metric *metric)
{
    printf("  %-36s %s%s\n", name, text, metric_any_variant(metric) ? "" : "  (unavailable)");
}

static int print_sections(const struct group *group, struct arena *arena, struct error *err)
{
    printf("%s", group->events.count ? "\nEvents:\n" : "");
    VECTOR_FOR_EACH(event, &group->events)
        print_row((*event)->label, (*event)->name, *event);
    printf("%s", group->definitions.count ? "\nDefinitions:\n" : "");
    VECTOR_FOR_EACH(definition, &group->definitions)
        print_row((*definition)->name, (*definition)->text, *definition);
    printf("%s", group->metrics.count ? "\nMetrics of hpmon-perfctr:\n" : "");
    VECTOR_FOR_EACH(metric, &group->metrics)
        print_row((*metric)->name, (*metric)->text, *metric);
    printf("%s",
           group->exports.count ? "\nSeries of the agent, each as hpmon_<scope>_NAME:\n" : "");
    VECTOR_FOR_EACH(metric, &group->exports) {
        struct exported_metric export;

        if (!exported_metric_describe(&export, arena, group, *metric))
            return error_no_memory(err);
        print_row(export.is_amount ? export.quantity.total : export.quantity.name, (*metric)->text,
                  *metric);
    }
    return 0;
}

static int explain(struct cpu_counters *cpu_counters, const struct invocation *call,
                   struct error *err)
{
    int rc = cpu_counters_add_group(cpu_counters, call->config,
                                    (struct config_name){ call->operand }, err);

    if (rc)
        return rc;

    const struct group *group = cpu_counters->groups.items[0];
    printf("%s%s%s\n", group->name, *group->summary ? ": " : "", group->summary);
    if (group->path)
        printf("File: %s\n", group->path);
    if (obstacle(group))
        printf("Not on this machine: %s\n", error_text(obstacle(group)));
    VECTOR_FOR_EACH(note, &group->notes)
        printf("Note: %s\n", *note);
    printf("%s", group->help.count ? "\n" : "");
    VECTOR_FOR_EACH(line, &group->help)
        puts(*line);
    VECTOR_FOR_EACH(mistake, &group->mistakes)
        log_warning("%s", error_text(*mistake));
    return print_sections(group, &cpu_counters->machine->arena, err);
}

int command_groups(const struct invocation *call, struct error *err)
{
    struct cpu_counters cpu_counters;
    int rc = cpu_counters_discover(&cpu_counters, call->os, call->os, call->config, err);

    if (!rc)
        rc = call->operand ? explain(&cpu_counters, call, err)
                           : list(&cpu_counters, call->config, err);
    cpu_counters_close(&cpu_counters);
    return rc;
}
