#include "agent/series/job_gpu_series.h"

#include "agent/series/series.h"
#include "common/text.h"

#define SCOPE "job_gpu"

static const struct family gpus = {
    "job", "gpus", "GPUs that the job holds: its own for the whole rotation, shared, or unknown."
};
static const struct family idle_gpus = { "job", "idle_gpus",
                                         "The job's own GPUs that did next to nothing." };
static const struct family shared = { SCOPE, "shared",
                                      "1 if the GPU was shared, and 0 if it was the job's own." };
static const struct family energy = { SCOPE, "energy_joules_total",
                                      "Energy that the GPU used while it was the job's own.",
                                      true };
static const char *const figure_help[JOB_GPU_FIGURE_COUNT] = {
    [JOB_GPU_BUSY] = "Share of the time in which any kernel ran on the job's GPU.",
    [JOB_GPU_SM] = "Share of its multiprocessors that were busy.",
    [JOB_GPU_TENSOR] = "Share of the time in which its tensor pipes worked.",
    [JOB_GPU_BANDWIDTH] = "Traffic of its memory, as a share of the theoretical peak.",
    [JOB_GPU_MEMORY] = "Its memory that is allocated.",
    [JOB_GPU_POWER] = "Power that it and its memory draw.",
};

enum state { OWN, SHARED, UNKNOWN, STATE_KINDS };
static const char *const state_names[STATE_KINDS] = { "own", "shared", "unknown" };

struct gpu_entry {
    int shared, figures[JOB_GPU_FIGURE_COUNT];
    struct running_total energy;
};

struct job_gpu_series {
    int states[STATE_KINDS], idle;
    VECTOR(struct gpu_entry) entries;
};

static struct family figure_family(enum job_gpu_figure figure)
{
    return (struct family){ SCOPE, job_gpu_figure_names[figure], figure_help[figure] };
}

void job_gpu_series_list(void)
{
    family_print(&gpus, "job_id,state");
    family_print(&idle_gpus, "job_id");
    family_print(&shared, "gpu,job_id");
    for (enum job_gpu_figure figure = 0; figure < JOB_GPU_FIGURE_COUNT; figure++) {
        const struct family family = figure_family(figure);

        family_print(&family, "gpu,job_id");
    }
    family_print(&energy, "gpu,job_id");
}

bool job_gpu_series_have(const char *name)
{
    return !strcmp(name, gpus.name) || !strcmp(name, idle_gpus.name) || text_after(name, "gpu_");
}

static struct gpu_entry declare_gpu(struct series_builder *b, int gpu, const struct labels *of_job)
{
    const struct labels labels = labels_with(*of_job, "gpu", builder_number(b, gpu));
    struct gpu_entry entry = { builder_add(b, shared, &labels) };

    for (enum job_gpu_figure figure = 0; figure < JOB_GPU_FIGURE_COUNT; figure++)
        entry.figures[figure] = builder_add(b, figure_family(figure), &labels);
    entry.energy = builder_add_total(b, energy, &labels);
    return entry;
}

struct job_gpu_series *job_gpu_series_declare(struct series_builder *b, const struct job *job,
                                              const struct labels *of_job)
{
    struct job_gpu_series *series = job->gpus.held ? builder_array(b, 1, sizeof *series) : NULL;

    if (!series)
        return NULL;
    for (enum state state = 0; state < STATE_KINDS; state++) {
        const struct labels labels = labels_with(*of_job, "state", state_names[state]);

        series->states[state] = builder_add(b, gpus, &labels);
    }
    series->idle = builder_add(b, idle_gpus, of_job);
    for (gpu_set left = job->gpus.held; left; left &= left - 1) {
        const struct gpu_entry entry = declare_gpu(b, __builtin_ctzll(left), of_job);

        b->failed |= !VECTOR_ADD(b->arena, &series->entries, entry);
    }
    return series;
}

static enum state state_of(const struct job *job, const struct job_gpu *gpu)
{
    if (gpu->is_shared)
        return SHARED;
    return job->gpus.own >> gpu->gpu & 1 ? OWN : UNKNOWN;
}

void job_gpu_series_fill(const struct job_gpu_series *series, const struct job *job,
                         const struct job_rotation *rotation, struct snapshot *annex)
{
    int counts[STATE_KINDS] = { 0 }, judged = 0, idle = 0;

    for (size_t i = 0; i < series->entries.count; i++) {
        const struct gpu_entry *entry = &series->entries.items[i];
        const double *figures = rotation->gpus[i].figures;
        enum state state = state_of(job, &rotation->gpus[i]);

        counts[state]++;
        judged += !isnan(figures[JOB_GPU_BUSY]) || !isnan(figures[JOB_GPU_SM]);
        idle += job_gpu_is_idle(figures[JOB_GPU_BUSY], figures[JOB_GPU_SM]);
        if (state != UNKNOWN)
            annex->values[entry->shared] = state == SHARED;
        for (enum job_gpu_figure figure = 0; figure < JOB_GPU_FIGURE_COUNT; figure++)
            annex->values[entry->figures[figure]] = figures[figure];
        total_add(&entry->energy, figures[JOB_GPU_POWER] * rotation->seconds, annex);
    }
    for (enum state state = 0; state < STATE_KINDS && !job->has_ended; state++)
        annex->values[series->states[state]] = counts[state];
    if (judged)
        annex->values[series->idle] = idle;
}
