/* The checks of perf_event_open, in the kernel's order. */
#include "events.h"

#include <errno.h>
#include <string.h>

enum {
    KNOWN_FLAGS = 0xf,
    KNOWN_READ_FORMATS = 0x1f,
    MAX_ATTR_SIZE = 4096,
    TOPDOWN_SLOTS = 0x400,
};

static int copy_attr(struct event *event, const struct open_request *request)
{
    const struct perf_event_attr *attr = request->attr;
    if (request->flags & ~(unsigned long)KNOWN_FLAGS)
        return -EINVAL;
    if (!attr)
        return -EFAULT;

    size_t size = attr->size ? attr->size : PERF_ATTR_SIZE_VER0;
    if (size < PERF_ATTR_SIZE_VER0 || size > MAX_ATTR_SIZE)
        return -E2BIG;
    memcpy(&event->attr, attr, size < sizeof *attr ? size : sizeof *attr);
    return attr->read_format > KNOWN_READ_FORMATS || attr->__reserved_1 ? -EINVAL : 0;
}

/* Level 3 is Debian's. */
static int check_paranoia(struct event *event, const struct open_request *request)
{
    (void)request;
    if (model->paranoid > 2 || (model->paranoid > 1 && !event->attr.exclude_kernel))
        return -EACCES;
    return 0;
}

static int find_target(struct event *event, const struct open_request *request)
{
    if (request->group_fd != -1 && !event_of(request->group_fd))
        return -EBADF;

    if (request->pid == -1 || request->flags & PERF_FLAG_PID_CGROUP)
        event->task = NO_TASK;
    else if (thread_exists(request->pid))
        event->task = request->pid ? request->pid : thread_id();
    else
        return -ESRCH;

    event->cpu = request->cpu;
    if (event->cpu < ANY_CPU || event->cpu >= model->cpu_count)
        return -EINVAL;
    return event->cpu == ANY_CPU && event->task == NO_TASK ? -EINVAL : 0;
}

static const struct pmu *pmu_of_type(uint64_t type)
{
    for (int i = 0; i < model->pmu_count; i++) {
        if (model->pmus[i].type == type)
            return &model->pmus[i];
    }
    return NULL;
}

/* The kernel offers an event that names no PMU to each core PMU, until one serves its CPU. */
static const struct pmu *core_pmu_of(int cpu)
{
    for (int i = 0; i < model->pmu_count; i++) {
        const struct pmu *pmu = &model->pmus[i];
        if (pmu->flags & PMU_CORE && (cpu == ANY_CPU || pmu->home[cpu] >= 0))
            return pmu;
    }
    return NULL;
}

/* The upper half of a generic config may name the core PMU. */
static int translate_generic(struct event *event)
{
    uint64_t type = event->attr.config >> 32;
    uint32_t index = (uint32_t)event->attr.config;

    event->pmu = type ? pmu_of_type(type) : core_pmu_of(event->cpu);
    if (!event->pmu || !(event->pmu->flags & PMU_CORE))
        return -ENOENT;
    if (event->attr.type == PERF_TYPE_HW_CACHE) {
        event->config = UINT64_MAX; /* opens, and counts nothing */
        return 0;
    }
    if (index >= PERF_COUNT_HW_MAX)
        return -EINVAL;
    event->config = event->pmu->generic[index];
    return event->config ? 0 : -ENOENT;
}

static int find_pmu(struct event *event, const struct open_request *request)
{
    (void)request;
    if (event->attr.type == PERF_TYPE_HARDWARE || event->attr.type == PERF_TYPE_HW_CACHE)
        return translate_generic(event);
    event->pmu = pmu_of_type(event->attr.type);
    event->config = event->attr.config;
    return event->pmu ? 0 : -ENOENT;
}

static bool filters(const struct perf_event_attr *attr)
{
    return attr->exclude_user || attr->exclude_kernel || attr->exclude_hv || attr->exclude_idle ||
           attr->exclude_host || attr->exclude_guest;
}

static int ask_driver(struct event *event, const struct open_request *request)
{
    const struct pmu *pmu = event->pmu;

    if (pmu->flags & PMU_CPU_WIDE_ONLY && request->pid != -1)
        return -EINVAL;
    if (event->cpu != ANY_CPU) {
        if (pmu->home[event->cpu] < 0)
            return pmu->flags & PMU_CORE ? -ENOENT : -ENODEV;
        event->cpu = pmu->home[event->cpu];
    }
    if (pmu->flags & PMU_NO_EXCLUDE && filters(&event->attr))
        return -EINVAL;

    if (event->attr.sample_period) /* nothing would ever be written to its ring */
        return -EINVAL;

    const struct rule *constraint = constraint_of(pmu, event->config);
    event->counters = constraint ? constraint->counters : pmu->counters;
    event->rule_flags = constraint ? constraint->flags : 0;
    return event->counters ? 0 : -EINVAL;
}

/* A task's event may be bound to an offline CPU; it just never counts. */
static int check_cpu_wide(struct event *event, const struct open_request *request)
{
    (void)request;
    if (event->task != NO_TASK)
        return 0;
    if (model->paranoid > 0)
        return -EACCES;
    return model->cpus[event->cpu].online ? 0 : -ENODEV;
}

static bool may_join(const struct event *leader, const struct event *event)
{
    const struct pmu *hardware = group_hardware(leader);

    if (leader->leader != leader || leader->cpu != event->cpu || leader->task != event->task)
        return false;
    if (event->attr.pinned || event->attr.exclusive)
        return false;
    if (leader->task != NO_TASK && leader->attr.inherit != event->attr.inherit)
        return false;
    if (hardware && hardware != event->pmu && !(event->pmu->flags & PMU_SOFTWARE))
        return false;
    return group_has_room(leader, event);
}

static int find_group(struct event *event, const struct open_request *request)
{
    struct event *leader =
        request->flags & PERF_FLAG_FD_NO_GROUP ? NULL : event_of(request->group_fd);

    bool led_by_slots = leader && leader->pmu == event->pmu && leader->config == TOPDOWN_SLOTS;
    if (event->rule_flags & RULE_NEEDS_SLOTS && !led_by_slots)
        return -EINVAL;
    if (leader && !may_join(leader, event))
        return -EINVAL;
    event->leader = leader ? leader : event;
    return 0;
}

int event_validate(struct event *event, const struct open_request *request)
{
    static int (*const steps[])(struct event *, const struct open_request *) = {
        copy_attr, check_paranoia, find_target, find_pmu, ask_driver, check_cpu_wide, find_group,
    };

    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        int result = steps[i](event, request);
        if (result < 0)
            return result;
    }
    return 0;
}
