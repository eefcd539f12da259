#include "collectors/perf/kernel_group.h"

#include <errno.h>
#include <sys/resource.h>

/* Another user's events take turns with ours at each tick, which is at most 10 ms. */
enum { TRIAL_READS = 7, TRIAL_PAUSE_MS = 4 };

/* The pauses double, and add up to 50 ms. */
enum { REREADS = 10, FIRST_PAUSE_NS = 50 * 1000 };

enum { WORD_COUNT, WORD_ENABLED, WORD_RUNNING, WORD_VALUES };

const struct kernel_event task_clock = { PERF_TYPE_SOFTWARE, { PERF_COUNT_SW_TASK_CLOCK }, true };

/* Members are opened enabled under a disabled leader. Switching the leader alone then starts or
 * stops them all, with one interrupt instead of one for each. */
static struct perf_event_attr attributes(const struct kernel_event *event, bool leader,
                                         const struct kernel_target *target)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = event->type,
        .config = event->config[0],
        .config1 = event->config[1],
        .config2 = event->config[2],
        .read_format =
            PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .disabled = leader,
        .enable_on_exec = leader && target->start_on_exec,
        .inherit = target->pid != EVERY_TASK && !target->alone,
        .exclude_kernel = event->user_only,
        .exclude_hv = event->user_only,
    };
}

static int open_files(struct kernel_group *group, const struct system_ops *os,
                      const struct kernel_event *events, size_t count, int cpu)
{
    int rc = 0;

    for (size_t i = 0; !rc && i < count; i++)
        rc = powercap_add(&group->files, os, cpu, events[i].config[0]);
    group->count = rc ? 0 : count;
    return rc;
}

int kernel_group_add(struct kernel_group *group, const struct system_ops *os,
                     const struct perf_event_attr *attr, pid_t pid, int cpu)
{
    if (group->count == MAX_GROUP_EVENTS)
        return -E2BIG;

    int fd = os->perf_open(os, attr, pid, cpu, group->count ? group->fds[0] : -1);
    if (fd < 0)
        return fd;
    group->total.counts[group->count] = 0;
    group->fds[group->count++] = fd;
    return 0;
}

/* The leader goes last, or its members would start to count on their own. */
void kernel_group_shorten(struct kernel_group *group, const struct system_ops *os, size_t count)
{
    while (group->count > count)
        os->perf_close(os, group->fds[--group->count]);
}

int kernel_group_open(struct kernel_group *group, const struct system_ops *os,
                      const struct kernel_event *events, size_t count,
                      const struct kernel_target *target)
{
    *group = (struct kernel_group){ 0 };
    if (count > MAX_GROUP_EVENTS)
        return -EINVAL;
    if (count && events[0].type == POWERCAP_TYPE)
        return open_files(group, os, events, count, target->cpu);
    for (size_t i = 0; i < count; i++) {
        struct perf_event_attr attr = attributes(&events[i], i == 0, target);
        int rc = kernel_group_add(group, os, &attr, target->pid, target->cpu);

        if (rc) {
            kernel_group_close(group, os);
            return rc;
        }
    }
    return 0;
}

int kernel_group_switch(struct kernel_group *group, const struct system_ops *os, bool on)
{
    if (group->files.count)
        return powercap_switch(&group->files, os, on);
    return os->perf_switch(os, group->fds[0], on);
}

void kernel_delta_add(struct kernel_delta *sum, const struct kernel_delta *part, size_t events)
{
    sum->enabled_ns += part->enabled_ns;
    sum->running_ns += part->running_ns;
    for (size_t i = 0; i < events; i++)
        sum->counts[i] += part->counts[i];
}

static bool advance(uint64_t *total, uint64_t now, uint64_t *delta)
{
    bool forwards = now >= *total;

    *delta = now - *total;
    *total = now;
    return forwards;
}

/* ECHILD: a thread is starting or ending, so its copy of the group is not whole. It may need this
 * CPU to finish. */
static bool will_pass(ssize_t got)
{
    return got == -ECHILD || got == -ENOMEM || got == -EINTR;
}

static ssize_t read_patiently(const struct system_ops *os, int fd, uint64_t *words, size_t bytes)
{
    ssize_t got = os->perf_read(os, fd, words, bytes);

    for (int i = 0; will_pass(got) && i < REREADS; i++) {
        os->wait(os, os_now_ns(os) + ((int64_t)FIRST_PAUSE_NS << i), -1);
        got = os->perf_read(os, fd, words, bytes);
    }
    return will_pass(got) ? -EAGAIN : got;
}

static int read_events(struct kernel_group *group, const struct system_ops *os,
                       struct kernel_delta *delta)
{
    uint64_t words[WORD_VALUES + MAX_GROUP_EVENTS];
    size_t bytes = (WORD_VALUES + group->count) * sizeof *words;
    ssize_t got = read_patiently(os, group->fds[0], words, bytes);

    if (got < 0)
        return (int)got;
    if ((size_t)got != bytes || words[WORD_COUNT] != group->count)
        return -ESTALE;

    bool forwards = advance(&group->total.enabled_ns, words[WORD_ENABLED], &delta->enabled_ns);
    forwards &= advance(&group->total.running_ns, words[WORD_RUNNING], &delta->running_ns);
    for (size_t i = 0; i < group->count; i++)
        forwards &= advance(&group->total.counts[i], words[WORD_VALUES + i], &delta->counts[i]);
    return forwards ? 0 : -ERANGE;
}

int kernel_group_read(struct kernel_group *group, const struct system_ops *os,
                      struct kernel_delta *delta)
{
    if (!group->files.count)
        return read_events(group, os, delta);

    int rc = powercap_read(&group->files, os, &delta->enabled_ns, delta->counts);
    delta->running_ns = delta->enabled_ns;
    return rc;
}

void kernel_group_close(struct kernel_group *group, const struct system_ops *os)
{
    if (group->files.count)
        group->count = 0;
    kernel_group_shorten(group, os, 0);
}

int kernel_group_probe(const struct system_ops *os, const struct kernel_event *event, pid_t pid,
                       int cpu)
{
    struct kernel_group group;
    int rc = kernel_group_open(&group, os, event, 1, &(struct kernel_target){ pid, cpu });

    kernel_group_close(&group, os);
    return rc;
}

static int await_running(struct kernel_group *group, const struct system_ops *os)
{
    for (int reads = 1;; reads++) {
        struct kernel_delta delta;
        int rc = kernel_group_read(group, os, &delta);

        if (rc || delta.running_ns)
            return rc;
        if (reads == TRIAL_READS)
            return -EBUSY;
        os->wait(os, os_now_ns(os) + TRIAL_PAUSE_MS * NS_PER_MS, -1);
    }
}

int kernel_group_try(const struct system_ops *os, const struct kernel_event *events, size_t count,
                     const struct kernel_target *target)
{
    struct kernel_group group;
    int rc = kernel_group_open(&group, os, events, count, target);

    if (!rc)
        rc = kernel_group_switch(&group, os, true);
    if (!rc)
        rc = await_running(&group, os);
    kernel_group_close(&group, os);
    return rc;
}

void raise_descriptor_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit))
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}
