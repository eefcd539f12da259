/* Reads each collector once, as the agent would, and so survives one that hangs. */
#include "agent/doctor/checks.h"

#include "agent/collect/runner.h"
#include "collectors/gpu/gpu.h"

enum { PATIENCE_SECONDS = 20 };

/* Puts the collector's name before its fault. `number` is its place among those of its kind. */
static void blame(const struct task *task, int number, struct error *text)
{
    const char *name = task->collector->name;

    if (task->state == TASK_STARTING)
        error_record(text, 0, "no answer within %d s", PATIENCE_SECONDS);
    else
        *text = task->reason;
    if (task->parent)
        error_prefix(text, "GPU %d", number);
    else
        error_prefix(text, task->collector->instances ? "the %s driver" : "%s", name);
    if (task->collector->kind == COLLECTS_HOST && !*text->remedy)
        error_remedy(
            text, "if you can do without this collector, add %s to host.exclude_collectors", name);
}

static enum finding_level find_fault(const struct runner *runner, enum collector_kind kind,
                                     struct error *text)
{
    int number = 0;

    if (kind == COLLECTS_HOST && runner_check_config(runner->config, text))
        return FINDING_PROBLEM; /* the agent would not start */
    if (kind == COLLECTS_HOST && runner->root_fault.code) {
        *text = runner->root_fault;
        return FINDING_WARNING;
    }
    RUNNER_FOR_EACH(task, runner, kind) {
        if (task->state == TASK_STARTING || task_has_fault(task)) {
            blame(task, number, text);
            return FINDING_WARNING;
        }
        number++;
    }
    return FINDING_OK;
}

static void sum_up_host(const struct runner *runner, struct error *text)
{
    int count = 0, working = 0;

    RUNNER_FOR_EACH(task, runner, COLLECTS_HOST) {
        count++;
        working += task->state == TASK_OK;
    }
    error_record(text, 0, "%d of %d host collectors have a source here, and read it", working,
                 count);
}

static void sum_up_gpus(const struct runner *runner, struct error *text)
{
    int count = 0, with_gpm = 0;

    RUNNER_FOR_EACH(gpu, runner, COLLECTS_GPU) {
        count++;
        with_gpm += ((const struct gpu_identity *)gpu->identity)->has_averages;
    }
    if (count)
        error_record(text, 0, "%d found, %d of them with GPM", count, with_gpm);
    else
        error_record(text, 0,
                     runner->config->gpus.enabled ? "there is none" : "switched off in the config");
}

static const struct found_jobs *found_jobs(const struct runner *runner)
{
    return task_result(runner_next(runner, NULL, COLLECTS_JOBS));
}

static void sum_up_jobs(const struct runner *runner, struct error *text)
{
    const struct found_jobs *jobs = found_jobs(runner);

    if (runner->config->jobs.enabled)
        error_record(text, 0, "%zu found", jobs ? jobs->count : 0);
    else
        error_record(text, 0, "switched off in the config");
}

/* A kind without a check, as the drivers are, is reported with the next. */
static const struct {
    const char *check;
    void (*sum_up)(const struct runner *runner, struct error *text); /* when nothing is wrong */
} kinds[COLLECTOR_KIND_COUNT] = {
    [COLLECTS_HOST] = { "host", sum_up_host },
    [COLLECTS_GPU] = { "gpus", sum_up_gpus },
    [COLLECTS_JOBS] = { "jobs", sum_up_jobs },
};

bool doctor_check_collectors(struct doctor *d)
{
    struct finding finding = { 0 };
    struct runner runner;
    bool has_memory = true;

    runner_read_once(&runner, d->os, d->config, ALL_COLLECTORS, PATIENCE_SECONDS * NS_PER_S);
    for (enum collector_kind kind = 0; kind < COLLECTOR_KIND_COUNT; kind++) {
        if (finding.level == FINDING_OK)
            finding.level = find_fault(&runner, kind, &finding.text);
        if (!(finding.check = kinds[kind].check))
            continue;
        if (finding.level == FINDING_OK && kind == COLLECTS_JOBS && found_jobs(&runner))
            finding.level = doctor_check_job_trees(d, found_jobs(&runner), &finding.text);
        if (finding.level == FINDING_OK)
            kinds[kind].sum_up(&runner, &finding.text);
        has_memory &= VECTOR_ADD(&d->cpu_counters.machine->arena, &d->findings, finding);
        finding = (struct finding){ 0 };
    }
    runner_close(&runner);
    return has_memory;
}
