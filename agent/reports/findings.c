#include "agent/reports/findings.h"

#define NUMERIC_FLOPS_PER_CORE 1e8 /* with less, floating point is not what the job does */
#define IMBALANCE_FACTOR 1.25
#define SCALAR_RATIO 0.1
#define GPUS_AT_WORK_RATIO 0.5

/* The job's own CPUs of one core, added. To leave an SMT sibling idle is sound, so cores count. */
struct core {
    double means[CPU_FIGURE_COUNT];
};

static struct core core_of(const struct job_report *report, const struct report_cpu *cpu,
                           bool *is_first)
{
    struct core core = { { 0 } };

    *is_first = true;
    for (size_t i = 0; i < report->own_cpu_count; i++) {
        const struct report_cpu *sibling = &report->own_cpus[i];

        if (sibling->core != cpu->core)
            continue;
        *is_first &= sibling >= cpu;
        for (enum cpu_figure figure = 0; figure < CPU_FIGURE_COUNT; figure++)
            core.means[figure] += report_cpu_mean(sibling, figure);
    }
    return core;
}

struct survey {
    struct cpuset idle_cpus;
    int idle_cores, working_cores;
    struct {
        double sum, most; /* over the working cores; the sum is NaN if one is unknown */
        int busiest_cpu;
    } work[CPU_FIGURE_COUNT];
};

static struct survey survey_cores(const struct job_report *report)
{
    struct survey survey = { 0 };

    for (size_t i = 0; i < report->own_cpu_count; i++) {
        const struct report_cpu *cpu = &report->own_cpus[i];
        bool is_first;
        struct core core = core_of(report, cpu, &is_first);

        if (job_work_is_idle(core.means[CPU_BUSY], core.means[CPU_INSTRUCTIONS])) {
            cpuset_add(&survey.idle_cpus, cpu->cpu);
            survey.idle_cores += is_first;
            continue;
        }
        survey.working_cores += is_first;
        for (enum cpu_figure figure = 0; is_first && figure < CPU_FIGURE_COUNT; figure++) {
            survey.work[figure].sum += core.means[figure];
            if (core.means[figure] > survey.work[figure].most) {
                survey.work[figure].most = core.means[figure];
                survey.work[figure].busiest_cpu = cpu->cpu;
            }
        }
    }
    return survey;
}

/* Its CPUs then mostly wait for them, and often came with them unasked. The mean is over the job's
 * whole time, so that one busy minute does not excuse a day. */
static bool keeps_gpus_busy(const struct job_report *report)
{
    double busy_seconds = 0, gpus = 0;

    for (size_t i = 0; i < report->gpu_count; i++) {
        busy_seconds += report->gpus[i].sums[JOB_GPU_BUSY].total;
        gpus += report->gpus[i].sums[JOB_GPU_BUSY].seconds > 0;
    }
    return gpus && busy_seconds >= GPUS_AT_WORK_RATIO * gpus * job_report_seconds(report);
}

static void explain_idle_cpus(const struct job_report *report, struct buffer *out)
{
    struct survey survey = survey_cores(report);

    if (!survey.idle_cores || keeps_gpus_busy(report))
        return;
    buffer_printf(out, "Idle CPUs: %d of %d cores did next to nothing (CPU%s ", survey.idle_cores,
                  survey.idle_cores + survey.working_cores,
                  cpuset_count(&survey.idle_cpus) == 1 ? "" : "s");
    cpuset_format(&survey.idle_cpus, out);
    buffer_add(out, "). Ask for fewer, or check the number of threads and their pinning.");
}

/* FLOPs come first, since a rank that waits in a spin loop is busy and retires instructions. */
static void explain_imbalance(const struct job_report *report, struct buffer *out)
{
    struct survey survey = survey_cores(report);

    if (survey.working_cores < 2)
        return;

    bool by_flops = survey.work[CPU_FLOPS].sum / survey.working_cores >= NUMERIC_FLOPS_PER_CORE;
    enum cpu_figure figure = by_flops ? CPU_FLOPS : CPU_INSTRUCTIONS;
    double mean = survey.work[figure].sum / survey.working_cores;
    if (mean > 0 && survey.work[figure].most >= IMBALANCE_FACTOR * mean)
        buffer_printf(out,
                      "Imbalance: the core of CPU %d did %.2f times the %s of the mean working "
                      "core. Check how the work is divided.",
                      survey.work[figure].busiest_cpu, survey.work[figure].most / mean,
                      by_flops ? "FLOPs" : "instructions");
}

/* Of both precisions if the CPU tells, and otherwise of the one with more FLOPs. */
static void explain_scalar_code(const struct job_report *report, struct buffer *out)
{
    double flops = job_report_mean(report, FIGURE_FLOPS);
    double packed = job_report_mean(report, FIGURE_VECTORIZATION);

    if (isnan(packed)) {
        double dp = job_report_mean(report, FIGURE_DP_FLOPS);

        flops = fmax(dp, job_report_mean(report, FIGURE_SP_FLOPS));
        packed = job_report_mean(report,
                                 flops == dp ? FIGURE_DP_VECTORIZATION : FIGURE_SP_VECTORIZATION);
    }

    int cores = survey_cores(report).working_cores;
    if (cores && flops / cores >= NUMERIC_FLOPS_PER_CORE && packed < SCALAR_RATIO)
        buffer_printf(out,
                      "Scalar code: %.1f %% of the floating-point instructions are packed. Check "
                      "the compiler's flags and its report on vectorisation.",
                      100 * packed);
}

static bool is_idle(const struct report_gpu *gpu)
{
    return job_gpu_is_idle(report_gpu_mean(gpu, JOB_GPU_BUSY), report_gpu_mean(gpu, JOB_GPU_SM));
}

static void explain_idle_gpus(const struct job_report *report, struct buffer *out)
{
    size_t idle = 0;

    for (size_t i = 0; i < report->gpu_count; i++)
        idle += is_idle(&report->gpus[i]);
    if (!idle)
        return;
    buffer_printf(out, "Idle GPUs: %zu of %zu did next to nothing (GPU%s", idle, report->gpu_count,
                  idle == 1 ? "" : "s");
    for (size_t i = 0, listed = 0; i < report->gpu_count; i++)
        if (is_idle(&report->gpus[i]))
            buffer_printf(out, "%c%d", listed++ ? ',' : ' ', report->gpus[i].gpu);
    buffer_add(out,
               "). Ask for fewer, or check which GPU each process picks and what it waits for.");
}

const struct finding_rule finding_rules[] = {
    { "idle_cpus", explain_idle_cpus },
    { "imbalance", explain_imbalance },
    { "scalar_code", explain_scalar_code },
    { "idle_gpus", explain_idle_gpus },
    { NULL },
};
