/* The life of an event: open, read, ioctl and close, and the interrupts that each would cost. */
#include "events.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    MAX_FDS = 1 << 20,
    MAX_READ_WORDS = 2048, /* the kernel's limit of 16 KiB */
    MAX_WORDS_PER_MEMBER = 3,
    FORMAT_LOST = 1 << 4, /* older headers lack PERF_FORMAT_LOST */
};

static struct event *events_by_fd[MAX_FDS];

struct event *event_of(int fd)
{
    return fd >= 0 && fd < MAX_FDS ? events_by_fd[fd] : NULL;
}

/* The kernel works on the event's CPU. Another task is taken to be running elsewhere. */
static void cross_call(const struct event *event)
{
    bool local = event->task == NO_TASK ? event->cpu == thread_cpu(0) : event->task == thread_id();
    if (!local)
        TALLY(totals.ipis);
}

/* Only an event that is on a counter has to be fetched. */
static void cross_call_to_read(const struct event *event)
{
    if (!event_enabled(event) || event->leader->share <= 0)
        return;
    if (event->cpu != ANY_CPU && event->cpu != event->runs_on)
        return;
    if (event->pmu->flags & PMU_READ_IN_SOCKET &&
        model->cpus[event->cpu].socket == model->cpus[thread_cpu(0)].socket)
        return;
    cross_call(event);
}

/* A real descriptor, so that RLIMIT_NOFILE bites and a read that bypasses the shim fails. */
static int new_descriptor(unsigned long flags)
{
    int fd = eventfd(0, EFD_NONBLOCK | (flags & PERF_FLAG_FD_CLOEXEC ? EFD_CLOEXEC : 0));
    if (fd < 0)
        return -errno;
    if (fd < MAX_FDS)
        return fd;
    REAL(close)(fd);
    return -EMFILE;
}

static void install(struct event *event)
{
    struct instant now = instant_now();
    bool first_on_cpu = schedule_is_empty(event->cpu);
    /* Another process's exec cannot be seen from here, so such an event starts at once. */
    bool awaits_exec = event->attr.enable_on_exec && event->task != NO_TASK;

    event->id = TALLY(last_event_id);
    event->state = !event->attr.disabled || awaits_exec ? EVENT_ON : EVENT_OFF;
    counting_start(event, now);
    if (event->leader == event) {
        schedule_add(event);
    } else {
        struct event *last = event->leader;
        while (last->sibling)
            last = last->sibling;
        last->sibling = event;
    }
    if (event_enabled(event) || first_on_cpu)
        cross_call(event);
    if (event_enabled(event))
        schedule_update(group_hardware(event->leader), event, now);
}

long event_open(const struct open_request *request)
{
    char counts[256] = "";
    struct event *event = calloc(1, sizeof *event);
    if (!event)
        return -ENOMEM;

    TALLY(totals.open);
    int result = event_validate(event, request);
    if (result == 0)
        result = new_descriptor(request->flags);
    if (result < 0) {
        TALLY(totals.failed_opens);
        log_open(event, request, counts, result);
        free(event);
        return result;
    }

    install(event);
    events_by_fd[result] = event;
    counting_describe(event, counts, sizeof counts);
    if (!*counts)
        TALLY(totals.unknown_opens);
    log_open(event, request, counts, result);
    return result;
}

/* Lays out what read() gives for `first`, or for its group. Returns the number of words. */
static size_t format_counts(const struct event *first, uint64_t format, uint64_t *words)
{
    bool whole_group = format & PERF_FORMAT_GROUP;
    size_t length = 0;

    words[length++] = whole_group ? 0 : (uint64_t)first->count;
    if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
        words[length++] = (uint64_t)first->enabled_ns;
    if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
        words[length++] = (uint64_t)first->running_ns;
    for (const struct event *member = first;
         member && length + MAX_WORDS_PER_MEMBER <= MAX_READ_WORDS;
         member = whole_group ? member->sibling : NULL) {
        if (whole_group) {
            words[0]++;
            words[length++] = (uint64_t)member->count;
        }
        if (format & PERF_FORMAT_ID)
            words[length++] = member->id;
        if (format & FORMAT_LOST)
            words[length++] = 0;
    }
    return length;
}

long event_read(struct event *event, void *buffer, size_t size)
{
    uint64_t words[MAX_READ_WORDS];
    uint64_t format = event->attr.read_format;
    const struct event *first = format & PERF_FORMAT_GROUP ? event->leader : event;

    TALLY(totals.read);
    if (event->state == EVENT_ERROR)
        return 0;
    counting_advance(event->leader, instant_now());
    topdown_update(event->leader, event_enabled(event));
    size_t length = format_counts(first, format, words) * sizeof *words;
    if (size < length)
        return -ENOSPC;
    cross_call_to_read(first);
    memcpy(buffer, words, length);
    return (long)length;
}

static void control(struct event *event, unsigned request)
{
    bool enable = request == PERF_EVENT_IOC_ENABLE;

    if (request == PERF_EVENT_IOC_RESET) {
        event->count = 0;
        cross_call_to_read(event);
    } else if (enable != (event->state == EVENT_ON)) {
        event->state = enable ? EVENT_ON : EVENT_OFF;
        cross_call(event);
    }
}

long event_ioctl(struct event *event, unsigned request, unsigned long argument)
{
    TALLY(totals.ioctl);
    if (request == PERF_EVENT_IOC_ID) {
        memcpy((void *)argument, &event->id, sizeof event->id);
        return 0;
    }
    if (request != PERF_EVENT_IOC_ENABLE && request != PERF_EVENT_IOC_DISABLE &&
        request != PERF_EVENT_IOC_RESET)
        return _IOC_TYPE(request) == _IOC_TYPE(PERF_EVENT_IOC_ENABLE) ? -EINVAL : -ENOTTY;

    struct instant now = instant_now();
    counting_advance(event->leader, now);
    if (request == PERF_EVENT_IOC_DISABLE)
        topdown_update(event->leader, false);
    if (argument & PERF_IOC_FLAG_GROUP) {
        for (struct event *member = event->leader; member; member = member->sibling)
            control(member, request);
    } else {
        control(event, request);
    }
    if (request != PERF_EVENT_IOC_RESET)
        schedule_update(group_hardware(event->leader), event, now);
    return 0;
}

static void leave_group(struct event *event)
{
    struct event **link = &event->leader->sibling;
    while (*link != event)
        link = &(*link)->sibling;
    *link = event->sibling;
}

/* The siblings carry on, each as a group of its own. */
static void dissolve_group(struct event *leader)
{
    schedule_remove(leader);
    while (leader->sibling) {
        struct event *orphan = leader->sibling;
        leader->sibling = orphan->sibling;
        orphan->sibling = NULL;
        orphan->leader = orphan;
        orphan->share = 1;
        schedule_add(orphan);
    }
}

void event_close(int fd)
{
    struct event *event = event_of(fd);
    if (!event)
        return;

    const struct pmu *hardware = group_hardware(event->leader);
    struct instant now = instant_now();
    TALLY(totals.close);
    cross_call(event);
    counting_advance(event->leader, now);
    if (event->leader == event)
        dissolve_group(event);
    else
        leave_group(event);
    schedule_update(hardware, event, now);
    events_by_fd[fd] = NULL;
    free(event);
}
