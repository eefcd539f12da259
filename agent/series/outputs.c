#include "agent/series/outputs.h"

#include "agent/series/metric_name.h"
#include "common/nearest.h"

#include <string.h>

static bool name_own_metric(struct output *output, struct arena *arena, const struct group *group,
                            const char *name)
{
    const char *help = arena_printf(arena, "\"%s\" of the group %s, in base units.",
                                    output->parts[0]->name, group->name);

    output->quantity = (struct quantity){ name, help, .per_cpu = output->finest_only };
    if (!name || !help || !output->is_amount)
        return name && help;
    output->quantity.total = arena_printf(arena, "%s_total", name);
    output->quantity.total_help = help;
    return output->quantity.total != NULL;
}

bool output_describe(struct output *output, struct arena *arena, const struct group *group,
                     const struct metric *metric)
{
    const struct variant *variant = metric_any_variant(metric);
    struct derived_name derived =
        metric_name_derive(arena, metric->self_exported ? group->name : "", metric->name);
    const struct quantity *known =
        derived.name && !metric->self_exported ? quantity_find(derived.name) : NULL;
    bool adds_up = metric->growth == GROWTH_SUM && !derived.intensive;

    *output = (struct output){ .parts = { metric }, .scale = derived.scale };
    output->finest_only = !adds_up && metric->growth != GROWTH_RATIO;
    if (known) {
        output->quantity = *known;
        return true;
    }
    output->is_amount = adds_up && !(variant->formula->variables & 1U << VAR_TIME);
    return name_own_metric(output, arena, group, derived.name);
}

/* On how many core types the plan counts all that the metric needs. */
static int planned_types(const struct metric *metric)
{
    int types = 0;

    for (size_t type = 0; type < MAX_CORE_TYPES; type++) {
        const struct variant *variant = &metric->variants[type];
        size_t planned = 0;

        for (size_t i = 0; i < variant->term_count; i++)
            planned += variant->terms[i].sources.count > 0;
        types += planned && planned == variant->term_count;
    }
    return types;
}

struct output *outputs_find(const struct outputs *outputs, const char *name)
{
    VECTOR_FOR_EACH(output, outputs)
        if (!strcmp(output->quantity.name, name))
            return output;
    return NULL;
}

static bool clashes(const struct outputs *outputs, const struct output *output)
{
    const char *total = output->quantity.total;

    for (const struct quantity *quantity = quantities; total && quantity->name; quantity++)
        if (quantity->total && !strcmp(quantity->total, total))
            return true;
    return outputs_find(outputs, output->quantity.name) || quantity_find(output->quantity.name) ||
           !strcmp(output->quantity.name, "measured_seconds");
}

static bool add_export(struct outputs *outputs, struct arena *arena, const struct group *group,
                       const struct metric *metric)
{
    struct output output;

    if (!output_describe(&output, arena, group, metric))
        return false;

    const char *name = output.quantity.name;
    struct output *earlier = metric->self_exported ? NULL : outputs_find(outputs, name);
    /* On a hybrid, a group of one core type must not speak for the node if another covers all. */
    if (earlier && planned_types(metric) > planned_types(earlier->parts[0]))
        *earlier = output;
    if (earlier)
        return true;
    /* A name of the user's making never takes over another series: it gets a number instead. */
    bool is_own = metric->self_exported || !quantity_find(name);
    for (int number = 2; is_own && clashes(outputs, &output); number++)
        if (!name_own_metric(&output, arena, group, arena_printf(arena, "%s_%d", name, number)))
            return false;
    return VECTOR_ADD(arena, outputs, output);
}

static bool add_sums(struct outputs *outputs, struct arena *arena)
{
    for (const struct quantity *sum = quantities; sum->name; sum++) {
        const struct output *first = sum->sum_of[0] ? outputs_find(outputs, sum->sum_of[0]) : NULL;
        const struct output *second = first ? outputs_find(outputs, sum->sum_of[1]) : NULL;

        if (!second || outputs_find(outputs, sum->name))
            continue;

        const struct output output = { *sum, { first->parts[0], second->parts[0] }, 1 };
        if (!VECTOR_ADD(arena, outputs, output))
            return false;
    }
    return true;
}

/* A name may be one that only other nodes of the fleet can give. */
static int check_cpu_metric(const struct outputs *outputs, const struct cpu_counters *cpu_counters,
                            const struct config_name *wanted, struct error *err)
{
    struct nearest nearest = { .typed = wanted->name };

    for (const struct quantity *quantity = quantities; quantity->name; quantity++) {
        if (!strcasecmp(quantity->name, wanted->name))
            return 0;
        nearest_offer(&nearest, quantity->name);
    }
    for (size_t i = 0; i < cpu_counters->groups.count; i++) {
        const char *group = cpu_counters->groups.items[i]->name;
        if (cpu_counters->health[i].reason && !strncasecmp(group, wanted->name, strlen(group)))
            return 0;
    }
    VECTOR_FOR_EACH(output, outputs)
        if (!quantity_find(output->quantity.name))
            nearest_offer(&nearest, output->quantity.name);
    error_record(err, EINVAL, "%s: there is no metric named %s", wanted->origin, wanted->name);
    if (!nearest_suggest(&nearest, err))
        error_remedy(err, "`hpmon groups NAME` lists what a group exports");
    return -EINVAL;
}

static int choose_cpu_metrics(struct outputs *outputs, const struct cpu_counters *cpu_counters,
                              const struct config *config, struct error *err)
{
    VECTOR_FOR_EACH(wanted, &config->cpu_metrics) {
        bool all = !strcasecmp(wanted->name, "all"), found = all;

        VECTOR_FOR_EACH(output, outputs)
            if (all || !strcasecmp(output->quantity.name, wanted->name))
                found = output->per_cpu_in_full = output->quantity.per_cpu = true;

        int rc = found ? 0 : check_cpu_metric(outputs, cpu_counters, wanted, err);
        if (rc)
            return rc;
    }
    return 0;
}

int outputs_select(struct outputs *outputs, const struct cpu_counters *cpu_counters,
                   const struct config *config, struct error *err)
{
    struct arena *arena = &cpu_counters->machine->arena;

    *outputs = (struct outputs){ 0 };
    VECTOR_FOR_EACH(group, &cpu_counters->groups)
        VECTOR_FOR_EACH(metric, &(*group)->exports)
            if (planned_types(*metric) && !add_export(outputs, arena, *group, *metric))
                return error_no_memory(err);
    if (!add_sums(outputs, arena))
        return error_no_memory(err);
    return choose_cpu_metrics(outputs, cpu_counters, config, err);
}

double output_evaluate(const struct output *output, const struct counts *counts,
                       const struct scope *scope, const double variables[VARIABLE_COUNT])
{
    double value = metric_evaluate(output->parts[0], counts, scope, variables);

    if (output->parts[1])
        value += metric_evaluate(output->parts[1], counts, scope, variables);
    return value * output->scale;
}
