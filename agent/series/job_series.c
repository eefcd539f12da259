/* The jobs' series. They are an annex, whose layout is made anew when a job comes or goes. */
#include "agent/series/series.h"

#include "agent/jobs/attribution.h"
#include "agent/series/job_gpu_series.h"
#include "common/text.h"

enum { RUNNING, COVERAGE, CORES, IDLE_CORES, FACT_COUNT };

static const struct family facts[FACT_COUNT] = {
    { "job", "running", "1 while the job is on this node, and 0 after its end." },
    { "job", "coverage_ratio", "Share of the job's CPUs that were its own and were measured." },
    { "job", "cores", "Cores on which the job has a CPU of its own." },
    { "job", "idle_cores", "Cores on which each CPU of the job did next to nothing." },
};
static const struct family cpus = {
    "job", "cpus", "CPUs of the job that were its own for the whole rotation, or shared."
};
static const struct family socket_cpus = { "job_socket", "cpus",
                                           "The job's own CPUs on the socket." };
static const char *const socket_metrics[] = { "flops_per_second", "instructions_per_second",
                                              "instructions_per_cycle", "clock_hertz",
                                              "busy_ratio" };

enum { NO_SERIES = -1 };

/* The series of one output. The pairs are by is_estimate. */
struct output_entry {
    int gauges[2];
    struct running_total totals[2], seconds; /* without a value where there is none */
};

struct socket_entry {
    int socket, cpus, metrics[COUNT_OF(socket_metrics)];
};

struct job_entry {
    int facts[FACT_COUNT], own_cpus, shared_cpus;
    struct output_entry *outputs;
    VECTOR(struct socket_entry) sockets;
    struct job_gpu_series *gpus; /* NULL: it holds none */
};

struct job_series {
    const struct config *config;
    struct outputs outputs;
    const struct output *socket_outputs[COUNT_OF(socket_metrics)];
    struct job_attribution *attribution;

    struct layout *layout;            /* NULL: not made yet */
    uint64_t generation;              /* the tracker's, when it was */
    VECTOR(struct job_entry) entries; /* by job that is shown, in the layout's arena */
    struct snapshot_pool pool;
};

void job_series_list(void)
{
    for (size_t i = 0; i < FACT_COUNT; i++)
        family_print(&facts[i], "job_id");
    family_print(&cpus, "job_id,state");
    family_print(&socket_cpus, "job_id,socket");
    for (size_t i = 0; i < COUNT_OF(socket_metrics); i++) {
        const struct quantity *quantity = quantity_find(socket_metrics[i]);

        family_print(&(struct family){ socket_cpus.scope, quantity->name, quantity->help },
                     "job_id,socket");
    }
    job_gpu_series_list();
}

struct job_series *job_series_declare(struct series_builder *b, const struct outputs *outputs)
{
    struct job_series *series = builder_array(b, 1, sizeof *series);

    if (!series)
        return NULL;
    *series = (struct job_series){ b->config, *outputs };
    for (size_t i = 0; i < COUNT_OF(socket_metrics); i++)
        series->socket_outputs[i] = outputs_find(outputs, socket_metrics[i]);
    series->attribution = job_attribution_declare(b, outputs);
    return series;
}

static int add(struct series_builder *b, struct family family, struct labels labels)
{
    return builder_add(b, family, &labels);
}

/* A metric of the user's may have the name of one of this file's. */
static bool is_taken(const char *name)
{
    bool taken =
        !strcmp(name, cpus.name) || text_after(name, "socket_") || job_gpu_series_have(name);

    for (size_t i = 0; i < FACT_COUNT; i++)
        taken |= !strcmp(name, facts[i].name);
    return taken;
}

static struct output_entry declare_output(struct series_builder *b, const struct output *output,
                                          const struct labels *labels)
{
    const struct quantity *quantity = &output->quantity;
    const struct labels kinds[] = { *labels, labels_with(*labels, "estimate", "true") };
    const struct labels of_total = labels_with(*labels, "metric", quantity->total);
    struct output_entry entry = { { NO_SERIES, NO_SERIES } };

    if (output->finest_only || is_taken(quantity->name))
        return entry;
    for (int kind = 0; kind < 1 + output->parts[0]->shared; kind++) {
        if (!output->is_amount)
            entry.gauges[kind] =
                add(b, (struct family){ "job", quantity->name, quantity->help }, kinds[kind]);
        if (quantity->total)
            entry.totals[kind] = builder_add_total(
                b, (struct family){ "job", quantity->total, quantity->total_help }, &kinds[kind]);
    }
    if (quantity->total)
        entry.seconds = builder_add_total(b, measured_seconds_family("job"), &of_total);
    return entry;
}

static struct socket_entry declare_socket(const struct job_series *series, struct series_builder *b,
                                          int socket, const struct labels *of_job)
{
    const struct labels labels = labels_with(*of_job, "socket", builder_number(b, socket));
    struct socket_entry entry = { socket, add(b, socket_cpus, labels) };

    for (size_t i = 0; i < COUNT_OF(socket_metrics); i++) {
        const struct output *output = series->socket_outputs[i];

        if (output)
            entry.metrics[i] = add(
                b, (struct family){ socket_cpus.scope, socket_metrics[i], output->quantity.help },
                labels);
    }
    return entry;
}

static struct job_entry declare_job(const struct job_series *series, struct series_builder *b,
                                    struct job *job)
{
    const struct topology *topology = b->cpu_counters->topology;
    struct labels labels = { { { "job_id", job->identity.id } }, 1 };
    struct job_entry entry = { .outputs =
                                   builder_array(b, series->outputs.count, sizeof *entry.outputs) };
    struct cpuset sockets = { 0 };

    b->totals = &job->totals;
    if (series->config->jobs.user_label)
        labels = labels_with(labels, "user", job->identity.user);
    for (size_t i = 0; i < FACT_COUNT; i++)
        entry.facts[i] = add(b, facts[i], labels);
    entry.own_cpus = add(b, cpus, labels_with(labels, "state", "own"));
    entry.shared_cpus = add(b, cpus, labels_with(labels, "state", "shared"));
    for (size_t i = 0; entry.outputs && i < series->outputs.count; i++)
        entry.outputs[i] = declare_output(b, &series->outputs.items[i], &labels);
    CPUSET_FOR_EACH(cpu, &job->cpus)
        if (cpuset_has(&topology->cpus, cpu))
            cpuset_add(&sockets, topology->places[cpu].index[DOMAIN_SOCKET]);
    CPUSET_FOR_EACH(socket, &sockets) {
        const struct socket_entry on_socket = declare_socket(series, b, socket, &labels);

        b->failed |= !VECTOR_ADD(b->arena, &entry.sockets, on_socket);
    }
    entry.gpus = job_gpu_series_declare(b, job, &labels);
    return entry;
}

static bool is_shown(const struct job *job)
{
    return job->is_named && !job->is_superseded;
}

void job_series_close(struct job_series *series)
{
    if (!series)
        return;
    snapshot_pool_free(&series->pool);
    layout_release(series->layout);
    series->layout = NULL;
    memset(&series->entries, 0, sizeof series->entries);
}

/* After a failure there is no layout, and the next rotation tries again. */
static void make_layout(struct job_series *series, const struct window *window)
{
    const struct config *config = series->config;

    job_series_close(series);
    if (!(series->layout = layout_new(config->labels.items, config->labels.count)))
        return;

    struct series_builder b = { window->cpu_counters, config, &series->layout->arena,
                                series->layout };
    for (struct job *job = window->jobs->jobs; job && !b.failed; job = job->next) {
        if (!is_shown(job))
            continue;

        const struct job_entry entry = declare_job(series, &b, job);
        b.failed |= !VECTOR_ADD(b.arena, &series->entries, entry);
    }
    series->generation = window->jobs->generation;
    if (b.failed)
        job_series_close(series);
}

/* An ended job has no values, and so keeps only its totals. */
static void fill_outputs(const struct job_series *series, const struct job_entry *entry,
                         const struct job_rotation *rotation, struct snapshot *annex)
{
    for (size_t i = 0; i < series->outputs.count; i++) {
        const struct output_entry *out = &entry->outputs[i];
        struct job_value got =
            rotation->values ? rotation->values[i] : (struct job_value){ "", NAN };
        double amount = got.value * (series->outputs.items[i].is_amount ? 1 : rotation->seconds);

        if (out->gauges[got.is_estimate] != NO_SERIES)
            annex->values[out->gauges[got.is_estimate]] = got.value;
        for (int kind = 0; kind < 2; kind++)
            if (out->totals[kind].value)
                total_add(&out->totals[kind], kind == got.is_estimate ? amount : NAN, annex);
        if (out->seconds.value)
            total_add(&out->seconds, isnan(amount) ? NAN : rotation->seconds, annex);
    }
}

static void fill_cpus(const struct job_entry *entry, const struct job_rotation *rotation,
                      struct snapshot *annex)
{
    struct cpuset cores = { 0 }, busy_cores = { 0 };
    bool is_known = rotation->own_cpu_count > 0;

    for (size_t i = 0; i < rotation->own_cpu_count; i++) {
        const struct job_cpu *cpu = &rotation->own_cpus[i];

        cpuset_add(&cores, cpu->core);
        if (!job_work_is_idle(cpu->busy_ratio, cpu->instructions_per_second))
            cpuset_add(&busy_cores, cpu->core);
        is_known &= !isnan(cpu->busy_ratio) || !isnan(cpu->instructions_per_second);
    }
    annex->values[entry->own_cpus] = (double)rotation->own_cpu_count;
    annex->values[entry->shared_cpus] =
        cpuset_count(rotation->cpus) - (double)rotation->own_cpu_count;
    annex->values[entry->facts[COVERAGE]] = rotation->coverage;
    annex->values[entry->facts[CORES]] = cpuset_count(&cores);
    if (is_known)
        annex->values[entry->facts[IDLE_CORES]] = cpuset_count(&cores) - cpuset_count(&busy_cores);
}

static void fill_socket(const struct job_series *series, const struct socket_entry *entry,
                        const struct job_rotation *rotation, struct snapshot *annex)
{
    int count = 0;

    for (size_t i = 0; i < rotation->own_cpu_count; i++)
        count += rotation->own_cpus[i].socket == entry->socket;
    if (!count)
        return;
    annex->values[entry->cpus] = count;
    for (size_t i = 0; i < COUNT_OF(socket_metrics); i++)
        if (series->socket_outputs[i])
            annex->values[entry->metrics[i]] = job_attribution_on_socket(
                series->attribution, series->socket_outputs[i], entry->socket);
}

static void fill_job(const struct job_series *series, const struct job_entry *entry,
                     const struct job *job, const struct job_rotation *rotation,
                     struct snapshot *annex)
{
    annex->values[entry->facts[RUNNING]] = !job->has_ended;
    fill_outputs(series, entry, rotation, annex);
    if (entry->gpus)
        job_gpu_series_fill(entry->gpus, job, rotation, annex);
    if (job->has_ended)
        return;
    fill_cpus(entry, rotation, annex);
    VECTOR_FOR_EACH(socket, &entry->sockets)
        fill_socket(series, socket, rotation, annex);
}

/* With every value unknown. NULL when memory runs out. */
static struct snapshot *take_annex(struct job_series *series, const struct window *window)
{
    if (!series->layout || series->generation != window->jobs->generation)
        make_layout(series, window);

    struct snapshot *annex =
        series->layout ? snapshot_pool_take(&series->pool, series->layout) : NULL;
    for (size_t i = 0; annex && i < annex->layout->series.count; i++)
        annex->values[i] = NAN;
    return annex;
}

void job_series_fill(struct job_series *series, const struct window *window,
                     struct snapshot *snapshot)
{
    const struct job_observer *observer = &window->jobs->observer;

    job_tracker_look(window->jobs, window->cpu_counters->machine, series->config);
    if (!window->jobs->jobs) {
        job_series_close(series);
        return;
    }

    gpu_shares_deal(window->jobs, window->gpus->usage, gpus_count(window->gpus));

    struct snapshot *annex = take_annex(series, window);
    struct job_gpu gpus[GPU_LIMIT];
    size_t shown = 0;
    job_attribution_begin(series->attribution, window->cpu_counters, window->seconds);
    for (const struct job *job = window->jobs->jobs; job; job = job->next) {
        struct job_rotation rotation = { &job->identity, &job->cpus, snapshot->wall_ns,
                                         window->seconds };

        if (!is_shown(job))
            continue;
        job_attribution_measure(series->attribution, job, &rotation);
        rotation.gpus = gpus;
        rotation.gpu_count = gpu_shares_measure(job, window->gpus->usage, gpus);
        if (annex)
            fill_job(series, &series->entries.items[shown++], job, &rotation, annex);
        if (!job->has_ended && observer->rotated)
            observer->rotated(observer->context, &rotation);
    }
    snapshot_attach(snapshot, ANNEX_JOBS, annex);
}
