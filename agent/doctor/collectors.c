/* Reads each collector once, as the agent would, and so survives one that hangs. */
#include "agent/doctor/checks.h"

#include "agent/collect/runner.h"
#include "collectors/gpu/gpu.h"

enum { HOST_PATIENCE_SECONDS = 5, GPU_PATIENCE_SECONDS = 20 };

static bool explain_fault(const struct task *task, int patience_seconds, struct error *text)
{
    if (task->state == TASK_STARTING)
        error_record(text, 0, "no answer within %d s", patience_seconds);
    else if (task_has_fault(task))
        *text = task->reason;
    return task->state == TASK_STARTING || task_has_fault(task);
}

static enum finding_level judge_host(const struct runner *runner, struct error *text)
{
    int count = 0, working = 0;

    if (runner->root_fault.code) {
        *text = runner->root_fault;
        return FINDING_WARNING;
    }
    RUNNER_FOR_EACH(task, runner, COLLECTS_HOST) {
        count++;
        working += task->state == TASK_OK;
        if (!explain_fault(task, HOST_PATIENCE_SECONDS, text))
            continue;
        error_prefix(text, "%s", task->collector->name);
        if (!*text->remedy)
            error_remedy(text,
                         "if you can do without this collector, add %s to host.exclude_collectors",
                         task->collector->name);
        return FINDING_WARNING;
    }
    return FOUND(FINDING_OK, text, "%d of %d host collectors have a source here, and read it",
                 working, count);
}

static enum finding_level judge_gpus(const struct runner *runner, struct error *text)
{
    int count = 0, with_gpm = 0;

    RUNNER_FOR_EACH(driver, runner, COLLECTS_GPU_DRIVER)
        if (explain_fault(driver, GPU_PATIENCE_SECONDS, text)) {
            error_prefix(text, "the %s driver", driver->collector->name);
            return FINDING_WARNING;
        }
    RUNNER_FOR_EACH(gpu, runner, COLLECTS_GPU) {
        if (explain_fault(gpu, GPU_PATIENCE_SECONDS, text)) {
            error_prefix(text, "GPU %d", count);
            return FINDING_WARNING;
        }
        count++;
        with_gpm += ((const struct gpu_identity *)gpu->identity)->has_averages;
    }
    if (!count)
        return FOUND(FINDING_OK, text, "there is none");
    return FOUND(FINDING_OK, text, "%d found, %d of them with GPM", count, with_gpm);
}

static enum finding_level examine(const struct doctor *d, enum collector_kind kind,
                                  struct error *text)
{
    bool is_host = kind == COLLECTS_HOST;
    struct runner runner;

    runner_read_once(&runner, d->os, d->config, is_host ? 1 << COLLECTS_HOST : GPU_COLLECTORS,
                     (is_host ? HOST_PATIENCE_SECONDS : GPU_PATIENCE_SECONDS) * NS_PER_S);

    enum finding_level level = is_host ? judge_host(&runner, text) : judge_gpus(&runner, text);
    runner_close(&runner);
    return level;
}

enum finding_level doctor_check_host(const struct doctor *d, struct error *text)
{
    if (runner_check_config(d->config, text))
        return FINDING_PROBLEM; /* the agent would not start */
    return examine(d, COLLECTS_HOST, text);
}

enum finding_level doctor_check_gpus(const struct doctor *d, struct error *text)
{
    if (!d->config->gpus.enabled)
        return FOUND(FINDING_OK, text, "switched off in the config");
    return examine(d, COLLECTS_GPU, text);
}
