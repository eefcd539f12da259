#include "agent/jobs/attribution.h"

/* A little weight for every CPU, so that an idle socket is split by CPUs and not by noise. */
#define LEAST_WEIGHT 1e-4

struct job_attribution {
    const struct cpu_counters *cpu_counters;
    struct exported_metrics exports;
    const struct exported_metric *busy, *instructions, *flops;
    const struct exported_metric *witness; /* has a value on every CPU that was measured */
    double variables[VARIABLE_COUNT];

    double *busy_ratios; /* by CPU */
    struct weights busy_weights, equal_weights;

    /* Of one job. */
    struct job_value *values;
    struct job_cpu *own_cpus;
    int *own, *on_socket;
    size_t own_count;
};

static const struct exported_metric *find_witness(const struct exported_metrics *exports)
{
    const struct exported_metric *instructions =
        exported_metrics_find(exports, "instructions_per_second");

    VECTOR_FOR_EACH(export, exports) {
        const struct metric *metric = export->parts[0];

        if (!instructions && !metric->shared && metric->growth == GROWTH_SUM)
            return export;
    }
    return instructions;
}

static struct weights new_weights(struct series_setup *setup, size_t cpus)
{
    struct weights weights = { setup_array(setup, cpus, sizeof(double)) };

    for (enum domain domain = 0; domain < DOMAIN_COUNT; domain++)
        weights.of_domain[domain] = setup_array(
            setup, (size_t)setup->cpu_counters->topology->count[domain], sizeof(double));
    return weights;
}

static void add_up(struct weights *weights, const struct topology *topology)
{
    for (enum domain domain = 0; domain < DOMAIN_COUNT; domain++)
        memset(weights->of_domain[domain], 0, (size_t)topology->count[domain] * sizeof(double));
    CPUSET_FOR_EACH(cpu, &topology->cpus)
        for (enum domain domain = 0; domain < DOMAIN_COUNT; domain++)
            weights->of_domain[domain][topology->places[cpu].index[domain]] += weights->of_cpu[cpu];
}

struct job_attribution *job_attribution_declare(struct series_setup *setup,
                                                const struct exported_metrics *exports)
{
    struct job_attribution *a = setup_array(setup, 1, sizeof *a);
    size_t cpus = 0;

    if (!a)
        return NULL;
    CPUSET_FOR_EACH(cpu, &setup->cpu_counters->topology->cpus)
        cpus = (size_t)cpu + 1;
    *a = (struct job_attribution){
        .exports = *exports,
        .busy = exported_metrics_find(exports, "busy_ratio"),
        .instructions = exported_metrics_find(exports, "instructions_per_second"),
        .flops = exported_metrics_find(exports, "flops_per_second"),
        .witness = find_witness(exports),
        .busy_ratios = setup_array(setup, cpus, sizeof *a->busy_ratios),
        .busy_weights = new_weights(setup, cpus),
        .equal_weights = new_weights(setup, cpus),
        .values = setup_array(setup, exports->count, sizeof *a->values),
        .own_cpus = setup_array(setup, cpus, sizeof *a->own_cpus),
        .own = setup_array(setup, cpus, sizeof *a->own),
        .on_socket = setup_array(setup, cpus, sizeof *a->on_socket),
    };
    if (!a->flops)
        a->flops = exported_metrics_find(exports, "dp_flops_per_second");
    if (setup->failed)
        return NULL;
    CPUSET_FOR_EACH(cpu, &setup->cpu_counters->topology->cpus)
        a->equal_weights.of_cpu[cpu] = 1;
    add_up(&a->equal_weights, setup->cpu_counters->topology);
    return a;
}

static double evaluate(const struct job_attribution *a, const struct exported_metric *export,
                       const struct scope *scope)
{
    if (!export || !scope->count)
        return NAN;
    return exported_metric_evaluate(export, session_counts(a->cpu_counters->session), scope,
                                    a->variables);
}

static double evaluate_at(const struct job_attribution *a, const struct exported_metric *export,
                          int cpu)
{
    return evaluate(a, export, &(struct scope){ &cpu, 1 });
}

/* Where one CPU's busy time is unknown, all of its socket weigh the same. */
void job_attribution_begin(struct job_attribution *a, const struct cpu_counters *cpu_counters,
                           double seconds)
{
    const struct topology *topology = cpu_counters->topology;
    struct cpuset unknown_sockets = { 0 };

    a->cpu_counters = cpu_counters;
    machine_variables(cpu_counters->machine, seconds, a->variables);
    CPUSET_FOR_EACH(cpu, &topology->cpus) {
        a->busy_ratios[cpu] = evaluate_at(a, a->busy, cpu);
        if (!isfinite(a->busy_ratios[cpu]))
            cpuset_add(&unknown_sockets, topology->places[cpu].index[DOMAIN_SOCKET]);
    }
    CPUSET_FOR_EACH(cpu, &topology->cpus) {
        bool unknown = cpuset_has(&unknown_sockets, topology->places[cpu].index[DOMAIN_SOCKET]);

        a->busy_weights.of_cpu[cpu] = unknown ? 1 : fmax(a->busy_ratios[cpu], LEAST_WEIGHT);
    }
    add_up(&a->busy_weights, topology);
}

/* Whether the job has every CPU of each such domain that it is in. */
static bool has_whole_domains(const struct job_attribution *a, enum domain domain)
{
    struct cpuset touched = { 0 };
    double their_cpus = 0;

    for (size_t i = 0; i < a->own_count; i++) {
        int index = a->cpu_counters->topology->places[a->own[i]].index[domain];

        their_cpus += cpuset_has(&touched, index) ? 0 : a->equal_weights.of_domain[domain][index];
        cpuset_add(&touched, index);
    }
    return their_cpus == (double)a->own_count;
}

/* Much of a socket's power is drawn whether or not it works, while only a busy CPU moves data. */
static const struct weights *weights_for(const struct job_attribution *a,
                                         const struct exported_metric *export)
{
    const char *name = export->quantity.name;

    return strstr(name, "_watts") || strstr(name, "_joules") ? &a->equal_weights : &a->busy_weights;
}

static void measure_values(struct job_attribution *a)
{
    for (size_t i = 0; i < a->exports.count; i++) {
        const struct exported_metric *export = &a->exports.items[i];
        bool is_estimate =
            export->parts[0]->shared && !has_whole_domains(a, export->parts[0]->domain);
        const struct scope scope = { a->own, a->own_count,
                                     is_estimate ? weights_for(a, export) : NULL };

        a->values[i] = (struct job_value){ export->quantity.name,
                                           export->finest_only ? NAN : evaluate(a, export, &scope),
                                           is_estimate };
    }
}

/* Returns how many of them were measured. */
static int measure_cpus(struct job_attribution *a)
{
    int measured = 0;

    for (size_t i = 0; i < a->own_count; i++) {
        int cpu = a->own[i];
        const int *index = a->cpu_counters->topology->places[cpu].index;
        double instructions = evaluate_at(a, a->instructions, cpu);

        a->own_cpus[i] = (struct job_cpu){
            cpu,          index[DOMAIN_CORE],           index[DOMAIN_SOCKET], a->busy_ratios[cpu],
            instructions, evaluate_at(a, a->flops, cpu)
        };
        measured += !a->witness || !isnan(instructions) || !isnan(evaluate_at(a, a->witness, cpu));
    }
    return measured;
}

void job_attribution_measure(struct job_attribution *a, const struct job *job,
                             struct job_rotation *rotation)
{
    a->own_count = 0;
    CPUSET_FOR_EACH(cpu, &job->own)
        a->own[a->own_count++] = cpu;
    if (!a->own_count)
        return;
    measure_values(a);
    rotation->coverage = (double)measure_cpus(a) / cpuset_count(&job->cpus);
    rotation->values = a->values;
    rotation->value_count = a->exports.count;
    rotation->own_cpus = a->own_cpus;
    rotation->own_cpu_count = a->own_count;
}

double job_attribution_on_socket(struct job_attribution *a, const struct exported_metric *export,
                                 int socket)
{
    struct scope scope = { a->on_socket };

    for (size_t i = 0; i < a->own_count; i++)
        if (a->own_cpus[i].socket == socket)
            a->on_socket[scope.count++] = a->own[i];
    return evaluate(a, export, &scope);
}
