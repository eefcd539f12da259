/* CPU time by state, added over all CPUs, and the scheduler's queues. */
#include "collectors/host/shapes.h"

#include "common/text.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

enum { SECONDS, RUNNING, BLOCKED, FORKS, BOOT_TIME, USER_RATIO };

static const struct collector_metric metrics[] = {
    [SECONDS] = { { "host", "cpu_seconds_total", "Time that all CPUs spent in each state.", true },
                  { "state" } },
    [RUNNING] = { { "host", "running_tasks", "Threads that run or wait for a CPU." } },
    [BLOCKED] = { { "host", "blocked_tasks", "Threads that wait for I/O." } },
    [FORKS] = { { "host", "forks_total", "Processes and threads that were started.", true } },
    [BOOT_TIME] = { { "host", "boot_time_seconds", "When the node was booted." } },
    [USER_RATIO] = { { "hwthread", "user_ratio",
                       "Share of the CPU's time in the state user. Only with a ClusterCockpit "
                       "sink." },
                     { "cpu" } },
};

/* The two columns after these, the guests' time, are part of user and nice. */
static const char *const states[] = { "user",   "nice", "system",  "idle",
                                      "iowait", "irq",  "softirq", "steal" };
_Static_assert(COUNT_OF(states) <= COLLECTION_MAX_KEPT, "each state keeps its highest value");

static const struct host_field fields[] = {
    { "procs_running", RUNNING, 1 },
    { "procs_blocked", BLOCKED, 1 },
    { "processes", FORKS, 1 },
    { "btime", BOOT_TIME, 1 },
};

/* Idle and iowait can step back (Documentation/filesystems/proc.rst), which a database would take
 * for a restart from 0. */
static int emit_times(struct collection *self, char *columns)
{
    double ticks_per_second = (double)sysconf(_SC_CLK_TCK);

    for (size_t i = 0; i < COUNT_OF(states); i++) {
        double seconds = host_next_number(&columns) / ticks_per_second;

        if (isnan(seconds))
            return -EINVAL;
        self->kept[i] = fmax(self->kept[i], seconds);
        collection_emit(self, SECONDS, LABELS(states[i]), self->kept[i]);
    }
    return 0;
}

/* The self's history is one of these for each line "cpuN". */
struct cpu_ticks {
    double cpu, user, all;
};

/* Returns what was at this place. */
static struct cpu_ticks remember(struct buffer *history, size_t place, struct cpu_ticks now)
{
    struct cpu_ticks before = { -1 };

    if ((place + 1) * sizeof now > history->length) {
        buffer_append(history, &now, sizeof now);
        return before;
    }
    memcpy(&before, history->data + place * sizeof now, sizeof now);
    memcpy(history->data + place * sizeof now, &now, sizeof now);
    return before;
}

static void emit_user_ratio(struct collection *self, size_t place, char *columns)
{
    const char *number = columns;
    struct cpu_ticks now = { host_next_number(&columns) };

    now.all = now.user = host_next_number(&columns);
    for (size_t i = 1; i < COUNT_OF(states); i++)
        now.all += host_next_number(&columns);

    const struct cpu_ticks before = remember(&self->history, place, now);
    bool is_known = before.cpu == now.cpu && now.all > before.all && now.user >= before.user;
    collection_emit(self, USER_RATIO, LABELS(number),
                    is_known ? fmin(1, (now.user - before.user) / (now.all - before.all))
                             : (double)NAN);
}

static int read_cpu(struct collection *self)
{
    char *text;
    int rc = collection_read(self, &text, "/proc/stat");

    if (rc)
        return rc;

    char *line = host_next_line(&text);
    if (!line || !text_after(line, "cpu "))
        return -EINVAL;
    rc = emit_times(self, line + strlen("cpu "));
    if (!self->options->per_cpu) /* a later ratio must not span the time without readings */
        buffer_free(&self->history);
    for (size_t place = 0; self->options->per_cpu && text_after(text, "cpu"); place++)
        emit_user_ratio(self, place, host_next_line(&text) + strlen("cpu"));
    return rc ? rc : host_emit_fields(self, text, fields, COUNT_OF(fields), NULL);
}

const struct collector cpu_collector = { "cpu", metrics, COUNT_OF(metrics), .read = read_cpu };
