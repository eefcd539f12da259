/* The agent's own cost and queues. */
#include "agent/series.h"

#include "groups/status.h"

#include <sys/resource.h>

struct sink_series {
    int sent, dropped, failures, queued, spooled, backlog;
};

struct self_series {
    int build, timestamp, seconds, cpu, memory, multiplexed, reload;
    struct running_total rotations;
    struct sink_series *sinks;
    size_t sink_count;
};

static int declare(struct series_builder *b, const char *name, const char *help, bool is_counter,
                   const char *sink)
{
    return builder_add(b, (struct family){ "agent", name, help, is_counter },
                       &(struct labels){ { { "sink", sink } }, sink != NULL });
}

static struct sink_series declare_sink(struct series_builder *b, const char *sink)
{
    struct sink_series series;

    series.sent =
        declare(b, "sink_sent_points_total", "Points that the sink has stored.", true, sink);
    series.dropped =
        declare(b, "sink_dropped_points_total", "Points that were lost on their way.", true, sink);
    series.failures = declare(b, "sink_failed_requests_total", "Requests that failed.", true, sink);
    series.queued = declare(b, "sink_queued_bytes", "Data that waits in memory.", false, sink);
    series.spooled = declare(b, "sink_spooled_bytes", "Data that waits on disk.", false, sink);
    series.backlog = declare(b, "sink_backlog_points", "Points that wait to be sent.", false, sink);
    return series;
}

struct self_series *self_series_declare(struct series_builder *b)
{
    const struct labels build = {
        { { "version", HPMON_VERSION }, { "model", b->meter->machine->description->name } }, 2
    };
    struct self_series *s = builder_array(b, 1, sizeof *s);

    if (!s || !(s->sinks = builder_array(b, b->config->influxdb.count, sizeof *s->sinks)))
        return NULL;
    s->build = builder_add(
        b,
        (struct family){ "build", "info", "The agent's version, and the CPU description in use." },
        &build);
    s->rotations =
        builder_add_total(b, (struct family){ "agent", "rotations_total", "Rotations published." },
                          &(struct labels){ 0 });
    s->timestamp =
        declare(b, "rotation_timestamp_seconds", "When the last rotation ended.", false, NULL);
    s->seconds = declare(b, "rotation_seconds", "How long the last rotation lasted.", false, NULL);
    s->cpu = declare(b, "cpu_seconds_total", "CPU time that the agent has used.", true, NULL);
    s->memory =
        declare(b, "peak_resident_bytes", "The most memory that the agent has held.", false, NULL);
    s->multiplexed = declare(
        b, "multiplexed_counters",
        "Kernel groups that had to share the hardware in the last rotation, and were scaled.",
        false, NULL);
    s->reload = declare(
        b, "last_reload_successful",
        "0 while the agent runs on an older config, because the last reload failed.", false, NULL);
    s->sink_count = b->config->influxdb.count;
    for (size_t i = 0; i < s->sink_count; i++)
        s->sinks[i] = declare_sink(b, b->config->influxdb.items[i].name);
    return s;
}

static int count_multiplexed(const struct counts *counts)
{
    int count = 0;

    VECTOR_FOR_EACH(bundle, &counts->plan->bundles)
        for (size_t site = 0; site < (*bundle)->unit->sites.count; site++)
            count += tally_is_multiplexed(counts_at(counts, *bundle, (int)site));
    return count;
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

void self_series_fill(const struct self_series *s, const struct window *window,
                      struct snapshot *snapshot)
{
    double *values = snapshot->values;
    struct rusage usage = { 0 };

    getrusage(RUSAGE_SELF, &usage);
    values[s->build] = 1;
    total_add(&s->rotations, 1, snapshot);
    values[s->timestamp] = ns_to_seconds(snapshot->wall_ns);
    values[s->seconds] = window->seconds;
    values[s->cpu] = seconds_of(usage.ru_utime) + seconds_of(usage.ru_stime);
    values[s->memory] = (double)usage.ru_maxrss * 1024;
    values[s->multiplexed] = count_multiplexed(session_counts(window->meter->session));
    values[s->reload] = !window->reload_failed;
    for (size_t i = 0; i < s->sink_count && i < window->outlets->sink_count; i++) {
        struct sink_stats stats = influx_sink_stats(window->outlets->sinks[i]);

        values[s->sinks[i].sent] = (double)stats.points_sent;
        values[s->sinks[i].dropped] = (double)stats.points_dropped;
        values[s->sinks[i].failures] = (double)stats.failed_requests;
        values[s->sinks[i].queued] = (double)stats.queued_bytes;
        values[s->sinks[i].spooled] = (double)stats.spooled_bytes;
        values[s->sinks[i].backlog] = (double)stats.backlog_points;
    }
}
