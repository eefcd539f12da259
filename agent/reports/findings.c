#include "agent/reports/findings.h"

#define NUMERIC_FLOPS_PER_CORE 1e8 /* with less, floating point is not what the job does */
#define IMBALANCE_FACTOR 1.25
#define SCALAR_RATIO 0.1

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

static void explain_idle_cpus(const struct job_report *report, struct buffer *out)
{
    struct survey survey = survey_cores(report);

    if (!survey.idle_cores)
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

const struct finding_rule finding_rules[] = {
    { "idle_cpus", explain_idle_cpus },
    { "imbalance", explain_imbalance },
    { "scalar_code", explain_scalar_code },
    { NULL },
};
