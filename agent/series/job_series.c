/* The jobs' series. */
#include "agent/series/series.h"

#include "agent/jobs/attribution.h"
#include "common/text.h"

#include <stdio.h>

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

struct job_series {
    struct exported_metrics exports;
    bool *is_shown; /* by exported metric */
    const struct exported_metric *socket_exports[COUNT_OF(socket_metrics)];
    struct job_attribution *attribution;
};

void job_series_list(void)
{
    for (size_t i = 0; i < FACT_COUNT; i++)
        family_print(facts[i], "job_id");
    family_print(cpus, "job_id,state");
    family_print(socket_cpus, "job_id,socket");
    for (size_t i = 0; i < COUNT_OF(socket_metrics); i++) {
        const struct quantity *quantity = quantity_find(socket_metrics[i]);

        family_print((struct family){ socket_cpus.scope, quantity->name, quantity->help },
                     "job_id,socket");
    }
    job_gpu_series_list();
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

struct job_series *job_series_declare(struct series_setup *setup,
                                      const struct exported_metrics *exports)
{
    struct job_series *series = setup_array(setup, 1, sizeof *series);
    bool *is_shown = setup_array(setup, exports->count, sizeof *is_shown);

    if (!series || !is_shown)
        return NULL;
    *series = (struct job_series){ *exports, is_shown };
    for (size_t i = 0; i < exports->count; i++)
        is_shown[i] = !exports->items[i].finest_only && !is_taken(exports->items[i].quantity.name);
    for (size_t i = 0; i < COUNT_OF(socket_metrics); i++)
        series->socket_exports[i] = exported_metrics_find(exports, socket_metrics[i]);
    series->attribution = job_attribution_declare(setup, exports);
    return series;
}

/* One job in one rotation. */
struct job_emitter {
    const struct job_series *series;
    struct part_builder *part;
    struct job *job;
    const struct job_rotation *rotation;
    struct labels labels, estimate_labels;
};

/* An ended job has no values, and so keeps only its totals. */
static void emit_export(const struct job_emitter *e, const struct exported_metric *export,
                        struct job_value got)
{
    struct running_totals *totals = &e->job->totals;
    double seconds = e->rotation->seconds;

    metric_emit(e->part, "job", export, &e->labels, totals, got.is_estimate ? NAN : got.value,
                seconds);
    if (export->parts[0]->shared)
        metric_emit(e->part, "job", export, &e->estimate_labels, totals,
                    got.is_estimate ? got.value : NAN, seconds);
    if (export->quantity.total)
        measured_seconds_emit(e->part, (struct family){ "job", export->quantity.total }, &e->labels,
                              totals, got.value, seconds);
}

static void emit_cpus(const struct job_emitter *e)
{
    const struct job_rotation *rotation = e->rotation;
    const struct labels own = labels_with(e->labels, "state", "own");
    const struct labels shared = labels_with(e->labels, "state", "shared");
    struct cpuset cores = { 0 }, busy_cores = { 0 };
    bool is_known = rotation->own_cpu_count > 0;

    for (size_t i = 0; i < rotation->own_cpu_count; i++) {
        const struct job_cpu *cpu = &rotation->own_cpus[i];

        cpuset_add(&cores, cpu->core);
        if (!job_work_is_idle(cpu->busy_ratio, cpu->instructions_per_second))
            cpuset_add(&busy_cores, cpu->core);
        is_known &= !isnan(cpu->busy_ratio) || !isnan(cpu->instructions_per_second);
    }
    part_emit(e->part, facts[COVERAGE], &e->labels, rotation->coverage);
    part_emit(e->part, facts[CORES], &e->labels, cpuset_count(&cores));
    part_emit(e->part, facts[IDLE_CORES], &e->labels,
              is_known ? cpuset_count(&cores) - cpuset_count(&busy_cores) : (double)NAN);
    part_emit(e->part, cpus, &own, (double)rotation->own_cpu_count);
    part_emit(e->part, cpus, &shared,
              cpuset_count(rotation->cpus) - (double)rotation->own_cpu_count);
}

static void emit_socket(const struct job_emitter *e, int socket)
{
    char number[16];
    int count = 0;

    snprintf(number, sizeof number, "%d", socket);
    for (size_t i = 0; i < e->rotation->own_cpu_count; i++)
        count += e->rotation->own_cpus[i].socket == socket;

    const struct labels labels = labels_with(e->labels, "socket", number);
    part_emit(e->part, socket_cpus, &labels, count);
    for (size_t i = 0; i < COUNT_OF(socket_metrics); i++) {
        const struct exported_metric *export = e->series->socket_exports[i];

        if (export)
            part_emit(
                e->part,
                (struct family){ socket_cpus.scope, socket_metrics[i], export->quantity.help },
                &labels, job_attribution_on_socket(e->series->attribution, export, socket));
    }
}

static void emit_job(const struct job_series *series, struct part_builder *part, struct job *job,
                     const struct job_rotation *rotation)
{
    struct labels labels = { { { "job_id", job->identity.id } }, 1 };
    struct cpuset sockets = { 0 };

    if (part->config->jobs.user_label)
        labels = labels_with(labels, "user", job->identity.user);

    const struct job_emitter e = { series,   part,   job,
                                   rotation, labels, labels_with(labels, "estimate", "true") };
    part_emit(part, facts[RUNNING], &labels, !job->has_ended);
    if (!job->has_ended)
        emit_cpus(&e);
    for (size_t i = 0; i < series->exports.count; i++)
        if (series->is_shown[i])
            emit_export(&e, &series->exports.items[i],
                        rotation->values ? rotation->values[i] : (struct job_value){ "", NAN });
    for (size_t i = 0; i < rotation->own_cpu_count; i++)
        cpuset_add(&sockets, rotation->own_cpus[i].socket);
    CPUSET_FOR_EACH(socket, &sockets)
        emit_socket(&e, socket);
    job_gpu_series_emit(part, job, &labels, rotation);
}

void job_series_emit(const struct job_series *series, struct part_builder *part,
                     const struct finished_rotation *finished)
{
    const struct job_observer *observer = &finished->jobs->observer;
    struct job_gpu gpus[GPU_LIMIT];

    if (finished->jobs->jobs)
        job_attribution_begin(series->attribution, finished->cpu_counters, finished->seconds);
    for (struct job *job = finished->jobs->jobs; job; job = job->next) {
        struct job_rotation rotation = { &job->identity, &job->cpus, finished->wall_ns,
                                         finished->seconds };

        if (!job->is_named || job->is_superseded)
            continue;
        job_attribution_measure(series->attribution, job, &rotation);
        rotation.gpus = gpus;
        rotation.gpu_count = gpu_shares_measure(job, finished->gpus, gpus);
        emit_job(series, part, job, &rotation);
        if (!job->has_ended && observer->rotated)
            observer->rotated(observer->context, &rotation);
    }
}
