#include "perfctr/results/unmeasured_work.h"

#include "common/log.h"

#include <sys/param.h>

enum { REAL_PERCENT = 5 };

const struct kernel_event task_clock = { PERF_TYPE_SOFTWARE, { PERF_COUNT_SW_TASK_CLOCK }, true };

static void close_clocks(struct strays *strays, const struct host *host)
{
    while (strays->count)
        crew_close(&strays->clocks[--strays->count], host);
}

/* The clock for any CPU starts last and is read first, so that no gap passes for time outside. */
int strays_open(struct strays *strays, struct measurement *m, const struct session_target *target,
                struct error *err)
{
    const struct host *host = m->machine->host;
    struct threads threads = { 0 };
    int rc = 0;

    if (!target->pid || cpuset_equal(&m->cpus.set, &m->machine->cpus))
        return 0;
    strays->clocks = arena_array(&m->arena, m->cpus.count + 1, sizeof *strays->clocks);
    if (!strays->clocks)
        return error_no_memory(err);
    if (target->with_threads)
        rc = threads_list(&threads, host, target->pid);
    for (size_t i = 0; !rc && i <= m->cpus.count; i++) {
        const struct kernel_target where = { target->pid,
                                             i < m->cpus.count ? m->cpus.cpus[i] : EVERY_CPU,
                                             target->start_on_exec };

        rc = crew_open(&strays->clocks[strays->count++], host, &task_clock, 1, &where, &threads);
        if (!rc && !target->start_on_exec)
            rc = crew_switch(&strays->clocks[i], host, true);
    }
    arena_free(&threads.arena);
    if (rc)
        close_clocks(strays, host);
    return 0;
}

void strays_stop(struct strays *strays, const struct host *host)
{
    for (size_t i = strays->count; i--;) {
        struct kernel_delta delta;

        if (crew_read(&strays->clocks[i], host, &delta)) {
            strays->outside_ns = 0;
            break;
        }
        if (i == strays->count - 1)
            strays->outside_ns = strays->total_ns = delta.running_ns;
        else
            strays->outside_ns -= MIN(delta.running_ns, strays->outside_ns);
    }
    close_clocks(strays, host);
}

/* The CPUs that the process was allowed at first or, if those were measured, all. Inside a cpuset
 * a plain list means positions in it, so there the advice is given without numbers. */
static void advise_wider_list(const struct measurement *m, struct buffer *out)
{
    struct cpu_list own, allowed;
    struct error unused;
    struct cpuset unmeasured = { 0 };
    bool restricted = !cpu_list_make(&own, NULL, 0, m->machine, &unused) &&
                      !cpuset_equal(&own.set, &m->machine->cpus);

    if (!cpu_list_make(&allowed, NULL, m->options->process, m->machine, &unused))
        unmeasured = allowed.set;
    cpuset_subtract(&unmeasured, &m->cpus.set);

    bool within_allowed = cpuset_count(&unmeasured) > 0;
    if (restricted && within_allowed && !m->options->process) {
        buffer_add(out, "pass -c N");
        return;
    }
    buffer_add(out, restricted ? "set LIKWID_IGNORE_CPUSET=1 and pass -c " : "pass -c ");
    cpuset_format(within_allowed ? &allowed.set : &m->machine->cpus, out);
}

void strays_warn(const struct strays *strays, const struct measurement *m)
{
    const struct options *options = m->options;
    struct buffer advice = { 0 };

    if (!strays->outside_ns || strays->outside_ns * 100 < strays->total_ns * REAL_PERCENT)
        return;
    advise_wider_list(m, &advice);
    buffer_printf(&advice, options->pin ? " instead of -C: some threads escape the pinning"
                                        : " to measure wherever it runs");
    if (!options->pin && !options->process && options->cpus)
        buffer_printf(&advice, ", or -C %s to pin it", options->cpus);
    log_warning("%.0f%% of the %s's CPU time (%.3g of %.3g s) was spent outside the measured CPUs, "
                "and is not in the counts; %s",
                100.0 * (double)strays->outside_ns / (double)strays->total_ns,
                options->process ? "process" : "command",
                ns_to_seconds((int64_t)strays->outside_ns),
                ns_to_seconds((int64_t)strays->total_ns), buffer_text(&advice));
    buffer_free(&advice);
}
