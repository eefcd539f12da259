#include "agent/reports/report_text.h"

#include "agent/reports/findings.h"
#include "exporters/format/wire_text.h"

#include <inttypes.h>
#include <time.h>

#define LABEL "  %-26s"
#define NEARLY_ALL 0.95

static const struct row {
    const char *label;
    const char *unit;       /* "%" for a share, and NULL for a plain number */
    const char *total_unit; /* NULL: the total is not shown */
    bool always;            /* even if unknown, unless the job has no hardware figure at all */
} rows[FIGURE_COUNT] = {
    [FIGURE_FLOPS] = { "FLOP/s", "FLOP/s", "FLOP", true },
    [FIGURE_DP_FLOPS] = { "  double precision", "FLOP/s", "FLOP" },
    [FIGURE_SP_FLOPS] = { "  single precision", "FLOP/s", "FLOP" },
    [FIGURE_VECTORIZATION] = { "Vectorisation", "%", .always = true },
    [FIGURE_DP_VECTORIZATION] = { "  double precision", "%" },
    [FIGURE_SP_VECTORIZATION] = { "  single precision", "%" },
    [FIGURE_INSTRUCTIONS] = { "Instructions", "instr/s", "instr" },
    [FIGURE_IPC] = { "IPC", .always = true },
    [FIGURE_BUSY] = { "Busy", "%" },
    [FIGURE_RETIRING] = { "Pipeline slots, retiring", "%" },
    [FIGURE_BACKEND_BOUND] = { "  back-end bound", "%" },
    [FIGURE_FRONTEND_BOUND] = { "  front-end bound", "%" },
    [FIGURE_BAD_SPECULATION] = { "  bad speculation", "%" },
    [FIGURE_MEMORY] = { "Memory bandwidth", "B/s", "B", true },
    [FIGURE_INTENSITY] = { "Intensity, FLOP/B", .always = true },
    [FIGURE_DP_INTENSITY] = { "  double precision" },
    [FIGURE_PACKAGE_POWER] = { "Package power and energy", "W", "J", true },
    [FIGURE_DRAM_POWER] = { "DRAM power and energy", "W", "J" },
    [FIGURE_PAGE_FAULTS] = { "Page faults", "faults/s", "faults" },
    [FIGURE_CPU_USE] = { "CPU use", "%" },
    [FIGURE_CPU_WAIT] = { "Waiting for a CPU", "%" },
    [FIGURE_MEMORY_WAIT] = { "Waiting for memory", "%" },
    [FIGURE_IO_WAIT] = { "Waiting for I/O", "%" },
};

static const struct row gpu_rows[JOB_GPU_FIGURE_COUNT] = {
    [JOB_GPU_BUSY] = { "  busy", "%" },
    [JOB_GPU_SM] = { "  SM activity", "%" },
    [JOB_GPU_TENSOR] = { "  tensor activity", "%" },
    [JOB_GPU_BANDWIDTH] = { "  memory bandwidth", "%" },
    [JOB_GPU_MEMORY] = { "  memory, mean and peak", "B", "B" },
    [JOB_GPU_POWER] = { "  power and energy", "W", "J" },
};

static void add_quantity(struct buffer *out, double value, const char *unit)
{
    static const char *const prefixes[] = { "", "k", "M", "G", "T", "P", "E" };
    size_t prefix = 0;

    if (isnan(value)) {
        buffer_add_char(out, '-');
    } else if (!unit) {
        buffer_printf(out, "%.3g", value);
    } else if (!strcmp(unit, "%")) {
        buffer_printf(out, "%.1f %%", 100 * value);
    } else {
        for (; value >= 999.5 && prefix + 1 < COUNT_OF(prefixes); prefix++)
            value /= 1000;
        buffer_printf(out, "%.3g %s%s", value, prefixes[prefix], unit);
    }
}

static void add_time_share(struct buffer *out, const struct job_report *report, double seconds)
{
    double all = job_report_seconds(report);

    if (seconds < NEARLY_ALL * all)
        buffer_printf(out, " (in %.0f %% of the time)", 100 * seconds / all);
}

static bool has_hardware_figures(const struct job_report *report)
{
    for (enum figure figure = 0; figure < FIGURE_PAGE_FAULTS; figure++)
        if (report->tallies[figure].seconds > 0)
            return true;
    return false;
}

/* Its row is then only a heading. */
static bool is_known_by_precision(const struct job_report *report, enum figure figure)
{
    return figure == FIGURE_VECTORIZATION &&
           !isnan(fmax(job_report_mean(report, FIGURE_DP_VECTORIZATION),
                       job_report_mean(report, FIGURE_SP_VECTORIZATION)));
}

static void add_row(struct buffer *out, const struct job_report *report, enum figure figure)
{
    const struct row *row = &rows[figure];
    const struct figure_sum *tally = &report->tallies[figure];
    double mean = job_report_mean(report, figure);

    if (isnan(mean) && !(row->always && has_hardware_figures(report)))
        return;
    if (isnan(mean) && is_known_by_precision(report, figure)) {
        buffer_printf(out, "  %s\n", row->label);
        return;
    }
    buffer_printf(out, LABEL, row->label);
    add_quantity(out, mean, row->unit);
    if (!isnan(mean) && row->total_unit) {
        buffer_add(out, ", ");
        add_quantity(out, tally->total, row->total_unit);
    }
    if (!isnan(mean) && tally->is_estimate)
        buffer_add(out, " (estimate)");
    if (!isnan(mean))
        add_time_share(out, report, tally->seconds);
    buffer_add_char(out, '\n');
}

static void add_gpu_row(struct buffer *out, const struct report_gpu *gpu,
                        enum job_gpu_figure figure)
{
    const struct row *row = &gpu_rows[figure];

    if (isnan(report_gpu_mean(gpu, figure)))
        return;
    buffer_printf(out, LABEL, row->label);
    add_quantity(out, report_gpu_mean(gpu, figure), row->unit);
    if (row->total_unit) {
        buffer_add(out, ", ");
        add_quantity(out,
                     figure == JOB_GPU_MEMORY ? gpu->peak_memory_bytes : gpu->sums[figure].total,
                     row->total_unit);
    }
    buffer_add_char(out, '\n');
}

static void add_gpu(struct buffer *out, const struct job_report *report,
                    const struct report_gpu *gpu)
{
    double measured = report_gpu_seconds(gpu);

    buffer_printf(out, "\n  GPU %-22d%s", gpu->gpu, measured > 0 ? "measured" : "not measured");
    if (measured > 0)
        add_time_share(out, report, measured);
    if (gpu->shared_seconds > 0) {
        buffer_add(out, ", shared");
        add_time_share(out, report, gpu->shared_seconds);
    }
    buffer_add_char(out, '\n');
    for (enum job_gpu_figure figure = 0; figure < JOB_GPU_FIGURE_COUNT; figure++)
        add_gpu_row(out, gpu, figure);
}

static void add_time(struct buffer *out, const char *label, int64_t wall_ns)
{
    time_t when = (time_t)(wall_ns / NS_PER_S);
    char text[64] = "";
    struct tm local;

    if (localtime_r(&when, &local))
        strftime(text, sizeof text, "%F %T %Z", &local);
    buffer_printf(out, LABEL "%s", label, text);
}

static void add_duration(struct buffer *out, double exact)
{
    double seconds = round(exact);

    buffer_printf(out, "%.0f:%02.0f:%02.0f", floor(seconds / 3600), fmod(floor(seconds / 60), 60),
                  fmod(seconds, 60));
}

static void add_details(struct buffer *out, const struct job_description *description)
{
    static const char *const labels[JOB_DETAIL_COUNT] = { [JOB_ACCOUNT] = "Account",
                                                          [JOB_PARTITION] = "Partition",
                                                          [JOB_ARRAY] = "Array task",
                                                          [JOB_POD] = "Pod",
                                                          [JOB_NAMESPACE] = "Namespace" };

    for (enum job_detail detail = 0; detail < JOB_DETAIL_COUNT; detail++) {
        if (!*description->details[detail])
            continue;
        buffer_printf(out, LABEL, labels[detail]);
        wire_add_printable(out, description->details[detail]);
        buffer_add_char(out, '\n');
    }
}

void report_add_memory_size(struct buffer *out, double bytes)
{
    static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB" };
    size_t unit = 0;

    for (; bytes >= 1023.5 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1024;
    buffer_printf(out, "%.*g %s", bytes < 999.5 ? 3 : 4, bytes, units[unit]);
}

static void add_cpu_time(struct buffer *out, const struct job_report *report)
{
    double seconds = job_usage_get(&report->usage, USAGE_CPU_SECONDS);

    if (isnan(seconds))
        return;
    buffer_printf(out, LABEL, "CPU time");
    add_duration(out, seconds);
    /* The kernel's total is more if the job is older than its report. */
    if (report->allocation != ALLOCATION_UNKNOWN &&
        report->tallies[FIGURE_CPU_USE].total >= NEARLY_ALL * seconds) {
        buffer_add(out, " of ");
        add_duration(out, report->allocated_cpu_seconds);
        buffer_add(out, " allocated");
    }
    buffer_add_char(out, '\n');
}

static void add_memory_peak(struct buffer *out, const struct job_usage *usage)
{
    double peak = job_usage_get(usage, USAGE_MEMORY_PEAK_BYTES);
    double limit = job_usage_get(usage, USAGE_MEMORY_LIMIT_BYTES);

    if (isnan(peak))
        return;
    buffer_printf(out, LABEL, "Memory peak");
    report_add_memory_size(out, peak);
    if (limit > 0) {
        buffer_printf(out, ", %.1f %% of the limit of ", 100 * peak / limit);
        report_add_memory_size(out, limit);
    }
    buffer_add_char(out, '\n');
}

static void add_usage(struct buffer *out, const struct job_report *report)
{
    const struct job_usage *usage = &report->usage;

    add_cpu_time(out, report);
    if (report->allocation == ALLOCATION_UNKNOWN)
        buffer_printf(out, LABEL "unknown, so there is no CPU use\n", "CPU allocation");
    else
        add_row(out, report, FIGURE_CPU_USE);
    add_memory_peak(out, usage);
    if (job_usage_get(usage, USAGE_OOM_KILLS) > 0)
        buffer_printf(out, LABEL "%.0f\n", "OOM kills", usage->figures[USAGE_OOM_KILLS]);
    if (!isnan(job_usage_get(usage, USAGE_READ_BYTES))) {
        buffer_printf(out, LABEL, "Block I/O, read, written");
        add_quantity(out, usage->figures[USAGE_READ_BYTES], "B");
        buffer_add(out, ", ");
        add_quantity(out, job_usage_get(usage, USAGE_WRITTEN_BYTES), "B");
        buffer_add_char(out, '\n');
    }
    for (enum figure figure = FIGURE_CPU_WAIT; figure < FIGURE_COUNT; figure++)
        add_row(out, report, figure);
    if (usage->known)
        buffer_add_char(out, '\n');
}

/* An epilog asks before the agent has noticed the end, so "running" is said of the past. */
static void add_head(struct buffer *out, const struct job_report *report)
{
    static const char *const fates[JOB_STATE_COUNT] = {
        [JOB_RUNNING] = "at the latest measurement",
        [JOB_ENDED] = "just before it ended",
        [JOB_INTERRUPTED] = "before the agent stopped",
    };

    buffer_printf(out, "Job %s%s", report->id, *report->user ? " of " : "");
    wire_add_printable(out, report->user);
    buffer_add(out, *report->hostname ? " on " : "");
    wire_add_printable(out, report->hostname);
    buffer_add_char(out, '\n');
    add_details(out, &report->description);
    add_time(out, "First seen", report->first_seen_ns);
    buffer_add(out, report->was_found_running ? ", when it was already running\n" : "\n");
    add_time(out, "Last seen", report->last_seen_ns);
    buffer_printf(out, ", %s\n" LABEL, fates[report->state], "Time");
    add_duration(out, job_report_seconds(report));
    if (report->suspended_seconds >= 1) {
        buffer_add(out, ", and ");
        add_duration(out, report->suspended_seconds);
        buffer_add(out, " suspended or without a process");
    }
    buffer_printf(out, "\n" LABEL, "CPUs");
    cpuset_format(&report->cpus, out);
    buffer_printf(out, "%s\n" LABEL, cpuset_count(&report->cpus) ? "" : "-", "Coverage");
    add_quantity(out, job_report_coverage(report), "%");
    if (report->was_found_running)
        buffer_add(out, report->unseen_seconds > 0 ? " of its whole life"
                                                   : " of the time since it was first seen");
    if (report->earlier_runs)
        buffer_printf(out,
                      "\n" LABEL "%" PRId64 " (requeued, or steps without PrologFlags=Contain)",
                      "Earlier runs, left out", report->earlier_runs);
    buffer_add(out, "\n\n");
}

static bool has_measurements(const struct job_report *report)
{
    double seconds = report->covered_seconds;

    for (size_t i = 0; i < report->gpu_count; i++)
        seconds += report_gpu_seconds(&report->gpus[i]);
    return seconds > 0 || report->usage.known;
}

static void add_findings(struct buffer *out, const struct job_report *report)
{
    struct buffer text = { 0 }, unchecked = { 0 };
    bool any = false;

    buffer_add_char(out, '\n');
    for (const struct finding_rule *rule = finding_rules; rule->kind; rule++) {
        if (!finding_explain(rule, report, &text))
            buffer_printf(&unchecked, "%s%s", unchecked.length ? ", " : "", rule->subject);
        if (text.length)
            buffer_printf(out, "%s\n", text.data);
        any |= text.length > 0;
        out->failed |= text.failed;
        buffer_truncate(&text, 0);
    }
    if (!has_measurements(report) && !any)
        buffer_add(out, "Nothing was measured: the counters were not the agent's, and the job's "
                        "cgroup keeps no accounts.\n");
    else if (job_report_is_brief(report))
        buffer_add(out, "The job is too short for advice.\n");
    else if (unchecked.length)
        buffer_printf(out, "%sNot checked, for lack of figures: %s.\n",
                      any ? "" : "No findings in what was measured.\n", unchecked.data);
    else if (!any)
        buffer_add(out, "No findings.\n");
    out->failed |= unchecked.failed;
    buffer_free(&unchecked);
    buffer_free(&text);
}

void job_report_format(const struct job_report *report, struct buffer *out)
{
    add_head(out, report);
    add_usage(out, report);
    if (!has_hardware_figures(report))
        buffer_printf(out, LABEL "not measured\n", "Hardware counters");
    for (enum figure figure = 0; figure < FIGURE_CPU_USE; figure++)
        add_row(out, report, figure);
    if (job_report_may_lack_gpus(report))
        buffer_printf(out, "\n" LABEL "unknown, so a GPU that the job never opened is missing\n",
                      "GPU allocation");
    for (size_t i = 0; i < report->gpu_count; i++)
        add_gpu(out, report, &report->gpus[i]);
    add_findings(out, report);
}
