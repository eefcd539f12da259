#include "groups/metrics/evaluate.h"

#include <math.h>

struct evaluation {
    const struct metric *metric;
    const struct counts *counts;
    const struct machine *machine;
    const struct scope *scope;
    const double *variables;
};

struct term_reading term_read(const struct term *term, const struct counts *counts, int cpu)
{
    int pmu_instance = term->counter->pmu_set->pmu_instance_of[cpu];
    struct term_reading term_sum = { 0 };

    for (size_t i = 0; pmu_instance >= 0 && i < term->sources.count; i++) {
        const struct source *source = &term->sources.items[i];
        const struct reading *reading = counts_at(counts, source->event_group, pmu_instance);

        term_sum.on_seconds += reading->on_seconds;
        if (reading_withholds(reading, source->position))
            continue;
        term_sum.count += (double)reading->counts[source->position];
        term_sum.counted_seconds += reading->counted_seconds;
    }
    return term_sum;
}

const struct variant *metric_variant_at(const struct metric *metric, const struct machine *machine,
                                        int cpu)
{
    const struct variant *own = &metric->variants[machine_core_type(machine, cpu)];
    const struct variant *any = metric_any_variant(metric);
    return !own->formula && !metric->per_cpu && any ? any : own;
}

/* Adds one input's terms at one CPU. Sockets may differ in their number of channels, so a term
 * without a PMU instance there is no gap, as long as another has one. */
static void add_input(const struct evaluation *e, const struct term *term, const struct term *end,
                      int cpu, struct input_value *value)
{
    double instances = 0;

    for (; term < end; term++) {
        if (term->counter->pmu_set->pmu_instance_of[cpu] < 0)
            continue;

        struct term_reading term_sum = term_read(term, e->counts, cpu);
        /* The two times first: where they are equal, the count then stays exact. */
        double stretch =
            term_sum.counted_seconds > 0 ? e->variables[VAR_TIME] / term_sum.counted_seconds : NAN;
        value->sum += term_sum.count * term->counter->encoding.scale * stretch;
        instances++;
    }
    value->sum += instances > 0 ? 0 : NAN;
    value->instances += instances;
}

static const struct term *end_of_input(const struct variant *variant, const struct term *term)
{
    const struct term *end = term;

    while (end < variant->terms + variant->term_count && end->input == term->input)
        end++;
    return end;
}

static bool is_measured(const struct evaluation *e, const struct variant *variant, int cpu)
{
    struct input_value total = { 0 };

    for (const struct term *term = variant->terms, *end;
         term && term < variant->terms + variant->term_count; term = end)
        add_input(e, term, end = end_of_input(variant, term), cpu, &total);
    return !isnan(total.sum);
}

static double share_of(const struct evaluation *e, const struct scope *cpus, enum domain domain,
                       int index)
{
    const struct cpu_place *places = e->machine->topology.places;
    const struct weights *weights = e->scope->weights;
    double own = 0;

    if (!weights)
        return 1;
    for (size_t i = 0; i < cpus->count; i++)
        if (places[cpus->cpus[i]].index[domain] == index)
            own += weights->of_cpu[cpus->cpus[i]];
    return own / weights->of_domain[domain][index];
}

/* A shared counter is added once, however many of its CPUs are in the scope. */
static void add_shared(const struct evaluation *e, const struct term *term, const struct term *end,
                       const struct scope *cpus, struct input_value *value)
{
    const struct cpu_place *places = e->machine->topology.places;
    enum domain domain = term->counter->domain;
    struct cpuset added = { 0 };

    for (size_t i = 0; i < cpus->count; i++) {
        int index = places[cpus->cpus[i]].index[domain];

        if (cpuset_has(&added, index))
            continue;

        struct input_value whole = { 0 };
        double share = share_of(e, cpus, domain, index);
        add_input(e, term, end, cpus->cpus[i], &whole);
        value->sum += share * whole.sum;
        value->instances += share * whole.instances; /* so that a mean stays a mean */
        cpuset_add(&added, index);
    }
}

/* The variant's value over some of the scope's CPUs, and its weight if it is a ratio. */
static double evaluate_variant(const struct evaluation *e, const struct variant *variant,
                               const struct scope *own, double *weight)
{
    struct input_value inputs[FORMULA_MAX_INPUTS];
    const struct formula_values values = { inputs, e->variables };

    for (const struct term *term = variant->terms, *end;
         term && term < variant->terms + variant->term_count; term = end) {
        struct input_value *value = &inputs[term->input];

        *value = (struct input_value){ 0 };
        end = end_of_input(variant, term);
        if (term->counter->domain != DOMAIN_THREAD)
            add_shared(e, term, end, e->metric->tolerates_gaps ? own : e->scope, value);
        else
            for (size_t i = 0; i < own->count; i++)
                add_input(e, term, end, own->cpus[i], value);
    }
    *weight = formula_weight(variant->formula, &variant->shape, &values);
    return formula_evaluate(variant->formula, &values);
}

/* The CPUs of the scope that one variant speaks for. A ratio passes over a gap, but not over a core
 * type that can never give it: that would be a lasting bias. */
static size_t select_cpus(const struct evaluation *e, const struct variant *variant, int *cpus)
{
    size_t count = 0;

    for (size_t i = 0; i < e->scope->count; i++) {
        int cpu = e->scope->cpus[i];
        const struct variant *own = e->metric->per_cpu
                                        ? metric_variant_at(e->metric, e->machine, cpu)
                                        : metric_any_variant(e->metric);

        if (own == variant &&
            (!e->metric->tolerates_gaps || !variant->formula || is_measured(e, variant, cpu)))
            cpus[count++] = cpu;
    }
    return count;
}

/* The core types of a hybrid have formulas of their own. Sums add up; ratios are weighted by their
 * denominators, which again gives a sum over a sum; anything else has no joint value. */
double metric_evaluate(const struct metric *metric, const struct counts *counts,
                       const struct scope *scope, const double variables[VARIABLE_COUNT])
{
    const struct evaluation e = { metric, counts, counts->plan->machine, scope, variables };
    double value = NAN, sum = 0, weighted = 0, weights = 0;
    size_t parts = 0, sums = 0, ratios = 0;
    int cpus[MAX_CPUS];

    for (size_t type = 0; type < e.machine->core_type_count; type++) {
        const struct variant *variant = &metric->variants[type];
        const struct scope own = { cpus, select_cpus(&e, variant, cpus) };
        double weight;

        if (!own.count)
            continue;
        if (!variant->formula)
            return NAN;
        value = evaluate_variant(&e, variant, &own, &weight);
        parts++;
        sums += variant->shape.growth == GROWTH_SUM;
        ratios += variant->shape.growth == GROWTH_RATIO;
        sum += value;
        weighted += weight == 0 ? 0 : weight * value; /* idle cores have no ratio, and no say */
        weights += weight;
    }
    if (parts <= 1)
        return value;
    return sums == parts ? sum : ratios == parts && weights != 0 ? weighted / weights : NAN;
}
