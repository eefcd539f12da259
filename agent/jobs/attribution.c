#include "agent/jobs/attribution.h"

/* A little weight for every CPU, so that an idle socket is split by CPUs and not by noise. */
#define LEAST_WEIGHT 1e-4

struct job_attribution {
    const struct meter *meter;
    struct outputs outputs;
    const struct output *busy, *instructions, *flops;
    const struct output *witness; /* has a value on every CPU that was measured */
    double variables[VARIABLE_COUNT];

    /* By CPU. */
    double *busy_ratios, *busy_weights, *equal_weights;

    /* Of one job. */
    struct job_value *values;
    struct job_cpu *own_cpus;
    int *own, *on_socket;
    size_t own_count;
};

static const struct output *find_witness(const struct outputs *outputs)
{
    const struct output *instructions = outputs_find(outputs, "instructions_per_second");

    VECTOR_FOR_EACH(output, outputs) {
        const struct metric *metric = output->parts[0];

        if (!instructions && !metric->shared && metric->growth == GROWTH_SUM)
            return output;
    }
    return instructions;
}

struct job_attribution *job_attribution_declare(struct series_builder *b,
                                                const struct outputs *outputs)
{
    struct job_attribution *a = builder_array(b, 1, sizeof *a);
    size_t cpus = 0;

    if (!a)
        return NULL;
    CPUSET_FOR_EACH(cpu, &b->meter->topology->cpus)
        cpus = (size_t)cpu + 1;
    *a = (struct job_attribution){
        .outputs = *outputs,
        .busy = outputs_find(outputs, "busy_ratio"),
        .instructions = outputs_find(outputs, "instructions_per_second"),
        .flops = outputs_find(outputs, "flops_per_second"),
        .witness = find_witness(outputs),
        .busy_ratios = builder_array(b, cpus, sizeof *a->busy_ratios),
        .busy_weights = builder_array(b, cpus, sizeof *a->busy_weights),
        .equal_weights = builder_array(b, cpus, sizeof *a->equal_weights),
        .values = builder_array(b, outputs->count, sizeof *a->values),
        .own_cpus = builder_array(b, cpus, sizeof *a->own_cpus),
        .own = builder_array(b, cpus, sizeof *a->own),
        .on_socket = builder_array(b, cpus, sizeof *a->on_socket),
    };
    if (!a->flops)
        a->flops = outputs_find(outputs, "dp_flops_per_second");
    return b->failed ? NULL : a;
}

static double evaluate(const struct job_attribution *a, const struct output *output,
                       const struct scope *scope)
{
    if (!output || !scope->count)
        return NAN;
    return output_evaluate(output, session_counts(a->meter->session), scope, a->variables);
}

static double evaluate_at(const struct job_attribution *a, const struct output *output, int cpu)
{
    return evaluate(a, output, &(struct scope){ &cpu, 1 });
}

/* Where one CPU's busy time is unknown, all of its socket weigh the same. */
void job_attribution_begin(struct job_attribution *a, const struct meter *meter, double seconds)
{
    const struct topology *topology = meter->topology;
    struct cpuset unknown_sockets = { 0 };

    a->meter = meter;
    machine_variables(meter->machine, seconds, a->variables);
    CPUSET_FOR_EACH(cpu, &topology->cpus) {
        a->busy_ratios[cpu] = evaluate_at(a, a->busy, cpu);
        if (!isfinite(a->busy_ratios[cpu]))
            cpuset_add(&unknown_sockets, topology->places[cpu].index[DOMAIN_SOCKET]);
    }
    CPUSET_FOR_EACH(cpu, &topology->cpus) {
        bool unknown = cpuset_has(&unknown_sockets, topology->places[cpu].index[DOMAIN_SOCKET]);

        a->equal_weights[cpu] = 1;
        a->busy_weights[cpu] = unknown ? 1 : fmax(a->busy_ratios[cpu], LEAST_WEIGHT);
    }
}

/* By kind of domain: whether the job has every CPU of each one that it is in. */
static void find_whole_domains(const struct job_attribution *a, const struct job *job,
                               bool whole[DOMAIN_COUNT])
{
    const struct topology *topology = a->meter->topology;
    struct cpuset touched[DOMAIN_COUNT] = { 0 }, others = topology->cpus;

    cpuset_subtract(&others, &job->own);
    for (enum domain domain = 0; domain < DOMAIN_COUNT; domain++) {
        whole[domain] = true;
        for (size_t i = 0; i < a->own_count; i++)
            cpuset_add(&touched[domain], topology->places[a->own[i]].index[domain]);
    }
    CPUSET_FOR_EACH(cpu, &others)
        for (enum domain domain = 0; domain < DOMAIN_COUNT; domain++)
            whole[domain] &= !cpuset_has(&touched[domain], topology->places[cpu].index[domain]);
}

/* Much of a socket's power is drawn whether or not it works, while only a busy CPU moves data. */
static const double *weights_for(const struct job_attribution *a, const struct output *output)
{
    const char *name = output->quantity.name;

    return strstr(name, "_watts") || strstr(name, "_joules") ? a->equal_weights : a->busy_weights;
}

static void measure_values(struct job_attribution *a, const struct job *job)
{
    bool whole[DOMAIN_COUNT];

    find_whole_domains(a, job, whole);
    for (size_t i = 0; i < a->outputs.count; i++) {
        const struct output *output = &a->outputs.items[i];
        bool is_estimate = output->parts[0]->shared && !whole[output->parts[0]->domain];
        const struct scope scope = { a->own, a->own_count,
                                     is_estimate ? weights_for(a, output) : NULL };

        a->values[i] = (struct job_value){ output->quantity.name,
                                           output->finest_only ? NAN : evaluate(a, output, &scope),
                                           is_estimate };
    }
}

/* Returns how many of them were measured. */
static int measure_cpus(struct job_attribution *a)
{
    int measured = 0;

    for (size_t i = 0; i < a->own_count; i++) {
        int cpu = a->own[i];
        const int *index = a->meter->topology->places[cpu].index;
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
    measure_values(a, job);
    rotation->coverage = (double)measure_cpus(a) / cpuset_count(&job->cpus);
    rotation->values = a->values;
    rotation->value_count = a->outputs.count;
    rotation->own_cpus = a->own_cpus;
    rotation->own_cpu_count = a->own_count;
}

double job_attribution_on_socket(struct job_attribution *a, const struct output *output, int socket)
{
    struct scope scope = { a->on_socket };

    for (size_t i = 0; i < a->own_count; i++)
        if (a->own_cpus[i].socket == socket)
            a->on_socket[scope.count++] = a->own[i];
    return evaluate(a, output, &scope);
}
