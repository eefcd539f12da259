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

struct self_series {
    int build, own[OWN_COUNT];
    struct running_total rotations;
    int (*sinks)[SINK_COUNT];
    const struct config *config;
};

void self_series_list(void)
{
    family_print(&build, "version,model");
    family_print(&rotations, "");
    for (int i = 0; i < OWN_COUNT; i++)
        family_print(&own_families[i], "");
    for (int i = 0; i < SINK_COUNT; i++)
        family_print(&sink_families[i], "sink");
}

struct self_series *self_series_declare(struct series_builder *b)
{
    const struct labels none = { 0 },
                        versions = { { { "version", HPMON_VERSION },
                                       { "model", b->cpu_counters->machine->description->name } },
                                     2 };
    struct self_series *s = builder_array(b, 1, sizeof *s);

    if (!s || !(s->sinks = builder_array(b, b->config->sinks.count, sizeof *s->sinks)))
        return NULL;
    s->build = builder_add(b, build, &versions);
    s->rotations = builder_add_total(b, rotations, &none);
    for (int i = 0; i < OWN_COUNT; i++)
        s->own[i] = builder_add(b, own_families[i], &none);
    s->config = b->config;
    for (size_t sink = 0; sink < b->config->sinks.count; sink++) {
        const struct labels name = { { { "sink", b->config->sinks.items[sink].name } }, 1 };

        for (int i = 0; i < SINK_COUNT; i++)
            s->sinks[sink][i] = builder_add(b, sink_families[i], &name);
    }
    return s;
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

static void fill_sink(const int series[SINK_COUNT], struct sink_stats stats, double *values)
{
    values[series[SENT]] = (double)stats.points_sent;
    values[series[DROPPED]] = stats.starting ? NAN : (double)stats.points_dropped;
    values[series[FAILURES]] = (double)stats.failed_requests;
    values[series[QUEUED]] = (double)stats.queued_bytes;
    values[series[SPOOLED]] = (double)stats.spooled_bytes;
    values[series[BACKLOG]] = (double)stats.backlog_points;
    values[series[FILL]] = stats.backlog_fullness;
    values[series[FAILING]] = stats.failing;
}

/* By name, since a reload changes the sinks before the series. */
static void fill_sinks(const struct self_series *s, const struct exporters *exporters,
                       double *values)
{
    for (size_t i = 0; i < s->config->sinks.count; i++) {
        for (int series = 0; series < SINK_COUNT; series++)
            values[s->sinks[i][series]] = NAN;
        for (size_t j = 0; j < exporters->sink_count; j++)
            if (!strcmp(sink_settings(exporters->sinks[j])->name, s->config->sinks.items[i].name))
                fill_sink(s->sinks[i], sink_stats(exporters->sinks[j]), values);
    }
}

static void fill_loans(const int series[OWN_COUNT], const struct finished_rotation *finished,
                       double *values)
{
    const struct loans *loans = &finished->lender->loans;
    const struct lent *lent = &finished->cpu_counters->lent;
    struct cpuset cpus = finished->cpu_counters->machine->cpus;

    if (!lent->whole_node)
        cpuset_intersect(&cpus, &lent->cpus);
    values[series[LENT_CPUS]] = cpuset_count(&cpus);
    values[series[WATCHED_CPUS]] = lender_watched_cpus(finished->lender);
    values[series[LOANS]] = (double)(loans->running + finished->lender->locked);
    values[series[GRANTED]] = (double)loans->granted;
    values[series[EXPIRED]] = (double)loans->expired;
    values[series[REFUSED]] = (double)loans->refused;
}

void self_series_fill(const struct self_series *s, const struct finished_rotation *finished,
                      struct snapshot *snapshot)
{
    double *values = snapshot->values;
    struct rusage usage = { 0 };

    getrusage(RUSAGE_SELF, &usage);
    values[s->build] = 1;
    total_add(&s->rotations, 1, snapshot);
    values[s->own[TIMESTAMP]] = ns_to_seconds(snapshot->wall_ns);
    values[s->own[SECONDS]] = finished->seconds;
    values[s->own[CPU]] = seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime);
    values[s->own[MEMORY]] = (double)usage.ru_maxrss * 1024;
    values[s->own[MULTIPLEXED]] =
        count_multiplexed(session_counts(finished->cpu_counters->session));
    values[s->own[RELOAD]] = !finished->reload_failed;
    values[s->own[LOG_DROPPED]] = (double)log_queue_dropped();
    fill_loans(s->own, finished, values);
    fill_sinks(s, finished->exporters, values);
}
