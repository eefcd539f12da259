/* The fake's perf kernel. It checks, schedules and dissolves groups as Linux does, but has no
 * fixed counters: any event of a PMU takes any one of its counters. */
#include "fake_os.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* Intel's top-down metrics open only in a group that the slots event leads. */
enum { SLOTS = 0x400, FIRST_TOPDOWN = 0x8000, TOPDOWN_MASK = ~0x700 };

enum { CGROUP_SWITCHES = 11, PAGE_BYTES = 4096 };

static struct fake_event *next_open(struct fake_os *fake, struct fake_event *event)
{
    for (event = event ? event + 1 : fake->events; event < fake->events + fake->event_limit;
         event++)
        if (event->open)
            return event;
    return NULL;
}

static struct fake_event *first_leader(const struct fake_os *fake, int cpu)
{
    return LIST_FIRST(&fake->leaders[1 + cpu]);
}

static const struct fake_pmu *find_pmu(const struct fake_os *fake, uint32_t type)
{
    VECTOR_FOR_EACH(pmu, &fake->pmus)
        if (pmu->type == type)
            return pmu;
    return NULL;
}

static const struct fake_rule *find_rule(const struct fake_os *fake,
                                         const struct perf_event_attr *attr, int cpu)
{
    static const struct fake_rule none;
    const struct fake_rule *rules = fake->rules.items;
    uint64_t config = attr->config;

    for (size_t i = fake->rules.count; i--;) {
        const struct fake_rule *rule = &rules[i];

        if (rule->config == config && rule->type == attr->type &&
            (rule->cpu == cpu || rule->cpu == FAKE_ANY_CPU))
            return rule;
    }
    return &none;
}

static struct fake_event *event_of(struct fake_os *fake, int fd)
{
    if (fd < 0 || fd >= fake->event_limit || !fake->events[fd].open)
        abort();
    return &fake->events[fd];
}

static int members_of_type(const struct fake_event *leader, uint32_t type)
{
    int count = 0;

    for (const struct fake_event *event = leader; event; event = event->next)
        count += event->attr.type == type;
    return count;
}

/* The CPU on which the group would count now, or -1. */
static int active_cpu(const struct fake_os *fake, const struct fake_event *leader)
{
    if (leader->leader != leader || !leader->on || leader->dissolved)
        return -1;
    if (leader->pid < 0)
        return leader->cpu;
    return leader->cpu < 0 || leader->cpu == fake->task_cpu ? fake->task_cpu : -1;
}

/* Groups that do not fit together take equal turns. One that cannot fit alone never runs. */
static double running_share(struct fake_os *fake, const struct fake_event *leader, int cpu)
{
    const struct fake_pmu *pmu = find_pmu(fake, leader->attr.type);
    int demand = 0, groups = 0;

    if (!pmu || !pmu->counters)
        return 1;

    int available = pmu->counters - (pmu->core ? fake->cpus[cpu].held : 0);
    if (members_of_type(leader, pmu->type) > available)
        return 0;
    for (int own = 0; own < 2; own++)
        for (struct fake_event *other = first_leader(fake, own ? cpu : FAKE_ANY_CPU); other;
             other = LIST_NEXT(other, link)) {
            int need = active_cpu(fake, other) == cpu ? members_of_type(other, pmu->type) : 0;

            demand += need <= available ? need : 0;
            groups += need && need <= available;
        }
    return (demand > available ? 1.0 / groups : 1) *
           (pmu->core ? 1 - fake->cpus[cpu].others_turn : 1);
}

static bool is_software(const struct fake_event *event, uint64_t config)
{
    return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == config;
}

static bool is_timer(const struct fake_event *event)
{
    return event->attr.sample_period && is_software(event, PERF_COUNT_SW_CPU_CLOCK);
}

static struct fake_turn current_turn(const struct fake_cpu *cpu)
{
    return cpu->turns[0].ns ? cpu->turns[cpu->turn] : (struct fake_turn){ 1, INT64_MAX, 1 };
}

/* With PERF_SAMPLE_IDENTIFIER, _READ and _CGROUP. One that does not fit is lost. */
static void write_sample(const struct fake_event *event, uint64_t cgroup)
{
    struct perf_event_mmap_page *page = event->ring;
    union {
        struct perf_event_header header;
        uint64_t words[64];
    } record = { .words = { 0, event->id } };
    size_t count = 3;

    for (const struct fake_event *member = event->leader; member; member = member->next)
        record.words[count++] = member->count;
    record.words[2] = count - 3;
    record.words[count++] = cgroup;
    record.header = (struct perf_event_header){ PERF_RECORD_SAMPLE, 0, (uint16_t)(8 * count) };
    if (!page || page->data_head - page->data_tail + record.header.size >= page->data_size)
        return;
    for (size_t i = 0; i < count; i++, page->data_head += 8)
        ((uint64_t *)page)[(PAGE_BYTES + page->data_head % page->data_size) / 8] = record.words[i];
}

static void run_group(struct fake_os *fake, struct fake_event *leader, int64_t ns)
{
    int cpu = active_cpu(fake, leader);

    if (!leader->on || leader->dissolved)
        return;
    leader->enabled_ns += (uint64_t)ns;
    if (cpu < 0)
        return;

    int64_t running_ns = llround((double)ns * running_share(fake, leader, cpu));
    double speed = current_turn(&fake->cpus[cpu]).speed;
    leader->running_ns += (uint64_t)running_ns;
    for (struct fake_event *event = leader; event; event = event->next) {
        double whole, rate = find_rule(fake, &event->attr, cpu)->per_second * speed;

        event->fraction = modf(event->fraction + rate * ns_to_seconds(running_ns), &whole);
        event->count += is_timer(event) ? (uint64_t)running_ns : (uint64_t)whole;
    }
}

static void sample_if_due(struct fake_os *fake, struct fake_event *event, bool switches)
{
    struct fake_turn turn = current_turn(&fake->cpus[event->cpu]);

    if (active_cpu(fake, event->leader) < 0)
        return;
    if (is_timer(event) && event->count >= event->sampled + event->attr.sample_period) {
        event->sampled = event->count;
        if (turn.speed > 0 || !event->attr.exclude_idle)
            write_sample(event, turn.cgroup);
    } else if (switches && is_software(event, CGROUP_SWITCHES)) {
        event->count++;
        write_sample(event, turn.cgroup);
    }
}

/* Until the CPU's next switch or timer, and no longer than `ns`. */
static int64_t next_step(struct fake_os *fake, int cpu, int64_t ns)
{
    ns = MIN(ns, current_turn(&fake->cpus[cpu]).ns - fake->cpus[cpu].turn_ns);
    for (struct fake_event *event = next_open(fake, NULL); event; event = next_open(fake, event))
        if (event->cpu == cpu && is_timer(event) && active_cpu(fake, event->leader) >= 0)
            ns = MIN(ns, (int64_t)(event->sampled + event->attr.sample_period - event->count));
    return MAX(ns, 1);
}

static void take_turns(struct fake_os *fake, int cpu, int64_t ns)
{
    struct fake_cpu *state = &fake->cpus[cpu];

    for (int64_t step; ns > 0; ns -= step) {
        step = next_step(fake, cpu, ns);
        state->turn_ns += step;

        bool switches = state->turn_ns >= current_turn(state).ns;
        for (struct fake_event *e = first_leader(fake, cpu); e; e = LIST_NEXT(e, link))
            run_group(fake, e, step);
        for (struct fake_event *e = next_open(fake, NULL); e; e = next_open(fake, e))
            if (e->cpu == cpu && e->attr.sample_period)
                sample_if_due(fake, e, switches);
        if (switches) {
            state->turn = state->turns[state->turn + 1].ns ? state->turn + 1 : 0;
            state->turn_ns = 0;
        }
    }
}

void fake_perf_run(struct fake_os *fake, int64_t ns)
{
    for (int cpu = FAKE_ANY_CPU; cpu < fake->cpu_limit; cpu++)
        if (cpu < 0 || !fake->cpus[cpu].turns[0].ns)
            for (struct fake_event *e = first_leader(fake, cpu); e; e = LIST_NEXT(e, link))
                run_group(fake, e, ns);
    for (int cpu = 0; cpu < FAKE_MAX_CPUS; cpu++)
        if (fake->cpus[cpu].turns[0].ns)
            take_turns(fake, cpu, ns);
}

static int check_event(const struct fake_os *fake, const struct perf_event_attr *attr, pid_t pid,
                       int cpu, const struct fake_event *leader)
{
    const struct fake_pmu *pmu = find_pmu(fake, attr->type);

    if (fake->paranoid > 2 || (fake->paranoid > 1 && !attr->exclude_kernel) ||
        (fake->paranoid > 0 && pid < 0))
        return -EACCES;
    if (fake->open_count >= fake->open_limit)
        return -EMFILE;
    if (!pmu)
        return -ENOENT;
    if (attr->sample_period && (cpu < 0 || !fake->cpus[cpu].turns[0].ns))
        return -EINVAL;
    if (cpu >= FAKE_MAX_CPUS || cpu < FAKE_ANY_CPU || (cpu < 0 && pid < 0) ||
        (pmu->shared && pid >= 0) ||
        (attr->exclude_kernel && !pmu->core && pmu->type != PERF_TYPE_SOFTWARE))
        return -EINVAL;
    if (cpu >= 0 && fake->cpus[cpu].offline)
        return -ENODEV;
    if (leader && (leader->cpu != cpu || leader->pid != pid ||
                   (pmu->counters && members_of_type(leader, pmu->type) == pmu->counters)))
        return -EINVAL;
    if (pmu->core && (attr->config & (uint64_t)TOPDOWN_MASK) == FIRST_TOPDOWN &&
        (!leader || leader->attr.config != SLOTS))
        return -EINVAL;
    return -find_rule(fake, attr, cpu)->refusal;
}

static int perf_open(const struct system_ops *os, const struct perf_event_attr *attr, pid_t pid,
                     int cpu, int leader_fd)
{
    struct fake_os *fake = fake_of(os);
    struct fake_event *last = leader_fd < 0 ? NULL : event_of(fake, leader_fd);
    int rc = fake_fault(fake), fd = 0;

    fake->calls.opens++;
    if (rc || (rc = check_event(fake, attr, pid, cpu, last)))
        return rc;
    while (fake->events[fd].open)
        fd++;

    struct fake_event *event = &fake->events[fd];
    *event = (struct fake_event){ true, !attr->disabled, false, *attr, pid, cpu };
    event->leader = last ? last : event;
    event->id = (uint64_t)fake->calls.opens;
    while (last && last->next)
        last = last->next;
    if (last)
        last->next = event;
    else
        LIST_INSERT_HEAD(&fake->leaders[1 + cpu], event, link);
    fake->cpu_limit = MAX(fake->cpu_limit, cpu + 1);
    fake->open_count++;
    fake->event_limit += fd == fake->event_limit;
    return fd;
}

/* No call is instant: a group that is on always sees some time pass. */
static void interrupt(struct fake_os *fake, struct fake_event *leader)
{
    fake->calls.interrupts++;
    run_group(fake, leader, 1);
}

static ssize_t perf_read(const struct system_ops *os, int fd, uint64_t *words, size_t bytes)
{
    struct fake_os *fake = fake_of(os);
    struct fake_event *leader = event_of(fake, fd);
    size_t count = 3;
    int rc = fake_fault(fake);

    fake->calls.reads++;
    if (rc)
        return rc;
    if (leader->pid == fake->changing_task && leader->next && fake->refused_reads) {
        fake->refused_reads--;
        return -ECHILD;
    }
    if (leader->on)
        interrupt(fake, leader);
    for (struct fake_event *event = leader; event; event = leader->dissolved ? NULL : event->next) {
        if ((count + 1) * sizeof *words > bytes)
            return -ENOSPC;
        words[count++] = event->count;
    }
    words[0] = count - 3;
    words[1] = leader->enabled_ns;
    words[2] = leader->running_ns;
    return (ssize_t)(count * sizeof *words);
}

static int perf_switch(const struct system_ops *os, int fd, bool on)
{
    struct fake_os *fake = fake_of(os);
    struct fake_event *leader = event_of(fake, fd);
    int rc = fake_fault(fake);

    fake->calls.switches++;
    if (rc)
        return rc;
    interrupt(fake, leader);
    leader->on = on;
    return 0;
}

static void perf_close(const struct system_ops *os, int fd)
{
    struct fake_os *fake = fake_of(os);
    struct fake_event *closed = event_of(fake, fd);

    if (closed->leader == closed && closed->next)
        abort(); /* Linux would let the members count on their own */
    for (struct fake_event *event = closed->leader; event; event = event->next)
        if (event->next == closed)
            event->next = closed->next;
    if (closed->leader == closed)
        LIST_REMOVE(closed, link);
    closed->open = false;
    fake->open_count--;
    fake->calls.closes++;
}

/* Its counters are no registers, so there is nothing to read from user space. */
static struct perf_event_mmap_page *perf_map(const struct system_ops *os, int fd, size_t ring_bytes)
{
    struct fake_os *fake = fake_of(os);
    struct perf_event_mmap_page *page =
        ring_bytes && !fake_fault(fake) ? calloc(1, PAGE_BYTES + ring_bytes) : NULL;

    if (!page)
        return NULL;
    page->data_offset = PAGE_BYTES;
    page->data_size = ring_bytes;
    fake->ring_bytes += ring_bytes;
    return event_of(fake, fd)->ring = page;
}

static void perf_unmap(const struct system_ops *os, struct perf_event_mmap_page *page,
                       size_t ring_bytes)
{
    fake_of(os)->ring_bytes -= ring_bytes;
    free(page);
}

static int perf_redirect(const struct system_ops *os, int fd, int ring_fd, uint64_t *id)
{
    struct fake_os *fake = fake_of(os);
    struct fake_event *event = event_of(fake, fd), *owner = event_of(fake, ring_fd);
    int rc = fake_fault(fake);

    if (rc || !owner->ring || owner->cpu != event->cpu)
        return rc ? rc : -EINVAL;
    event->ring = owner->ring;
    *id = event->id;
    return 0;
}

void fake_perf_install(struct system_ops *os)
{
    os->perf_open = perf_open;
    os->perf_read = perf_read;
    os->perf_switch = perf_switch;
    os->perf_close = perf_close;
    os->perf_map = perf_map;
    os->perf_unmap = perf_unmap;
    os->perf_redirect = perf_redirect;
}

void fake_dissolve(struct fake_os *fake, int cpu)
{
    for (struct fake_event *event = next_open(fake, NULL); event; event = next_open(fake, event)) {
        event->dissolved |= event->cpu == cpu && event->pid < 0;
    }
}

void fake_step_back(struct fake_os *fake, int cpu)
{
    for (struct fake_event *event = next_open(fake, NULL); event; event = next_open(fake, event)) {
        event->count = event->cpu == cpu ? 0 : event->count;
    }
}

void fake_exec(struct fake_os *fake)
{
    for (struct fake_event *event = next_open(fake, NULL); event; event = next_open(fake, event)) {
        event->on |= event->pid >= 0 && event->attr.enable_on_exec;
    }
}
