/* The agent's own cost and queues. */
#include "agent/series/series.h"

#include "agent/service/log_queue.h"
#include "groups/metrics/status.h"

#include <math.h>
#include <string.h>
#include <sys/resource.h>

static const struct family build = { "build", "info",
                                     "The agent's version, and the CPU description in use." };
static const struct family rotations = { "agent", "rotations_total", "Rotations published.", true };

enum {
    TIMESTAMP,
    SECONDS,
    CPU,
    MEMORY,
    MULTIPLEXED,
    RELOAD,
    LOG_DROPPED,
    LENT_CPUS,
    WATCHED_CPUS,
    LOANS,
    GRANTED,
    EXPIRED,
    REFUSED,
    OWN_COUNT
};
static const struct family own_families[OWN_COUNT] = {
    [TIMESTAMP] = { "agent", "rotation_timestamp_seconds", "When the last rotation ended." },
    [SECONDS] = { "agent", "rotation_seconds", "How long the last rotation lasted." },
    [CPU] = { "agent", "cpu_seconds_total", "CPU time that the agent has used.", true },
    [MEMORY] = { "agent", "peak_resident_bytes", "The most memory that the agent has held." },
    [MULTIPLEXED] = { "agent", "multiplexed_counters",
                      "Kernel groups that had to share the hardware in the last rotation, and were "
                      "scaled." },
    [RELOAD] = { "agent", "last_reload_successful",
                 "0 while the agent runs on an older config, because the last reload failed." },
    [LOG_DROPPED] = { "agent", "log_dropped_lines_total",
                      "Lines of the log that were lost, as when standard error is blocked.", true },
    [LENT_CPUS] = { "agent", "lent_cpus",
                    "CPUs whose core counters were lent in the last rotation." },
    [WATCHED_CPUS] = { "agent", "watched_cpus",
                       "CPUs on which the agent notices a profiler that does not ask." },
    [LOANS] = { "agent", "loans", "Loans that are running, LIKWID's lock file included." },
    [GRANTED] = { "agent", "loans_granted_total", "Loans to processes.", true },
    [EXPIRED] = { "agent", "loans_expired_total", "Loans that were ended at max_duration.", true },
    [REFUSED] = { "agent", "loans_refused_total", "Loans that were not granted.", true },
};

enum { SENT, DROPPED, FAILURES, QUEUED, SPOOLED, BACKLOG, FILL, FAILING, SINK_COUNT };
static const struct family sink_families[SINK_COUNT] = {
    [SENT] = { "agent", "sink_sent_points_total", "Points that the sink has stored.", true },
    [DROPPED] = { "agent", "sink_dropped_points_total",
                  "Points that were lost on their way. With a spool, it goes on after a restart.",
                  true },
    [FAILURES] = { "agent", "sink_failed_requests_total", "Requests that failed.", true },
    [QUEUED] = { "agent", "sink_queued_bytes", "Data that waits in memory." },
    [SPOOLED] = { "agent", "sink_spooled_bytes", "The room that waiting data takes on disk." },
    [BACKLOG] = { "agent", "sink_backlog_points", "Points that wait to be sent." },
    [FILL] = { "agent", "sink_backlog_fill_ratio",
               "How near the backlog is to its bound of size or age. At 1, points are dropped." },
    [FAILING] = { "agent", "sink_failing",
                  "1 if the last request failed, or the spool does not work." },
};

void self_series_list(void)
{
    family_print(build, "version,model");
    family_print(rotations, "");
    for (int i = 0; i < OWN_COUNT; i++)
        family_print(own_families[i], "");
    for (int i = 0; i < SINK_COUNT; i++)
        family_print(sink_families[i], "sink");
}

static int count_multiplexed(const struct counts *counts)
{
    int count = 0;

    VECTOR_FOR_EACH(event_group, &counts->plan->event_groups)
        for (size_t pmu_instance = 0; pmu_instance < (*event_group)->pmu_set->pmu_instances.count;
             pmu_instance++)
            count += reading_is_multiplexed(counts_at(counts, *event_group, (int)pmu_instance));
    return count;
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

/* By name, since a reload changes the sinks before the series. NULL if none of that name runs. */
static struct sink *find_sink(const struct exporters *exporters, const char *name)
{
    for (size_t i = 0; i < exporters->sink_count; i++)
        if (!strcmp(sink_settings(exporters->sinks[i])->name, name))
            return exporters->sinks[i];
    return NULL;
}

static void emit_sink(struct part_builder *part, const char *name, struct sink *sink)
{
    const struct labels labels = { { { "sink", name } }, 1 };
    const struct sink_stats stats = sink ? sink_stats(sink) : (struct sink_stats){ 0 };
    const double values[SINK_COUNT] = {
        [SENT] = (double)stats.points_sent,
        [DROPPED] = stats.starting ? NAN : (double)stats.points_dropped,
        [FAILURES] = (double)stats.failed_requests,
        [QUEUED] = (double)stats.queued_bytes,
        [SPOOLED] = (double)stats.spooled_bytes,
        [BACKLOG] = (double)stats.backlog_points,
        [FILL] = stats.backlog_fullness,
        [FAILING] = stats.failing,
    };

    for (int i = 0; i < SINK_COUNT; i++)
        part_emit(part, sink_families[i], &labels, sink ? values[i] : NAN);
}

static int count_lent_cpus(const struct cpu_counters *cpu_counters)
{
    struct cpuset cpus = cpu_counters->machine->cpus;

    if (!cpu_counters->lent.whole_node)
        cpuset_intersect(&cpus, &cpu_counters->lent.cpus);
    return cpuset_count(&cpus);
}

void self_series_emit(struct part_builder *part, const struct finished_rotation *finished,
                      struct running_totals *totals)
{
    const struct cpu_counters *cpu_counters = finished->cpu_counters;
    const struct loans *loans = &finished->lender->loans;
    const struct labels none = { 0 }, versions = {
        { { "version", HPMON_VERSION }, { "model", cpu_counters->machine->description->name } }, 2
    };
    struct rusage usage = { 0 };

    getrusage(RUSAGE_SELF, &usage);

    const double values[OWN_COUNT] = {
        [TIMESTAMP] = ns_to_seconds(finished->wall_ns),
        [SECONDS] = finished->seconds,
        [CPU] = seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime),
        [MEMORY] = (double)usage.ru_maxrss * 1024,
        [MULTIPLEXED] = count_multiplexed(session_counts(cpu_counters->session)),
        [RELOAD] = !finished->reload_failed,
        [LOG_DROPPED] = (double)log_queue_dropped(),
        [LENT_CPUS] = count_lent_cpus(cpu_counters),
        [WATCHED_CPUS] = lender_watched_cpus(finished->lender),
        [LOANS] = (double)(loans->running + finished->lender->locked),
        [GRANTED] = (double)loans->granted,
        [EXPIRED] = (double)loans->expired,
        [REFUSED] = (double)loans->refused,
    };
    part_emit(part, build, &versions, 1);
    part_emit_total(part, rotations, &none, totals, 1);
    for (int i = 0; i < OWN_COUNT; i++)
        part_emit(part, own_families[i], &none, values[i]);
    VECTOR_FOR_EACH(sink, &part->config->sinks)
        emit_sink(part, sink->name, find_sink(finished->exporters, sink->name));
}
