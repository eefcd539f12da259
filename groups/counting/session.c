#include "groups/counting/session.h"

#include "groups/checks/audit.h"
#include "groups/counting/per_thread_group.h"
#include "groups/counting/task_timer.h"
#include "groups/metrics/status.h"

#include <string.h>
#include <sys/param.h>

static const struct error stepped_back = { ERANGE, "a count stepped back, or may have wrapped" };
static const struct error held_back = {
    EAGAIN, "the kernel held the counts back, as it does while a thread starts or ends"
};
static const struct error stale_shares = {
    ERANGE,
    "the kernel renews a process's top-down shares only if it runs while they are read, and it did "
    "not",
    "leave a second CPU to the tool, or count whole CPUs"
};

/* One event group on one PMU instance. */
struct open_group {
    const struct event_group *event_group;
    const struct pmu_instance *pmu_instance;
    struct reading *reading;
    struct per_thread_group per_thread;
    bool on;
    bool is_unread;          /* the kernel still has counts that were due */
    struct task_timer timer; /* kept only where a task is counted */
    /* Of a task's top-down shares: the slots in the register now, and those from before the
     * reading.
     */
    uint64_t uncleared_slots, earlier_slots;
};

/* The task's time on one CPU. */
struct presence {
    struct per_thread_group clock;
    int64_t total_ns;
};

struct session {
    const struct plan *plan;
    const struct system_ops *os;
    struct session_target target;
    struct counts counts;
    VECTOR(struct open_group) open_groups; /* PMU set by PMU set, PMU instance by PMU instance */
    VECTOR(struct open_group *) powercap_open_groups;
    struct presence *presence; /* by CPU */
    struct threads threads;    /* of the target, when the open groups were opened */
    slice_set running;
    struct lent lent;
};

static void close_event_group(struct session *s, struct open_group *group)
{
    per_thread_group_close(&group->per_thread, s->os);
    group->on = group->is_unread = false;
    group->timer = (struct task_timer){ 0 };
    group->uncleared_slots = group->earlier_slots = 0;
}

static void fail(struct session *s, struct open_group *group, const struct error *why)
{
    close_event_group(s, group);
    group->reading->has_gap = true;
    group->reading->state = state_of_error(why);
    s->counts.failures[group->event_group->index] = *why;
}

static void fail_call(struct session *s, struct open_group *group, int rc)
{
    struct error why;

    if (rc == -ESTALE)
        error_record(&why, ESTALE,
                     "the kernel has stopped the counters, as it does on a CPU that goes offline");
    else
        error_record(&why, EIO, "cannot use the counters: %s", strerror(-rc));
    fail(s, group, &why);
}

static bool counts_task(const struct session *s, const struct open_group *group)
{
    return s->presence && plan_counts_task(s->plan, group->event_group->pmu_set);
}

/* Software events need no counter, so they never take turns. */
static bool may_take_turns(const struct open_group *group)
{
    return group->pmu_instance->pmu->kind != PMU_SOFTWARE;
}

static int open_presence(struct session *s, const struct kernel_target *target)
{
    static const struct kernel_event clock = { .type = PERF_TYPE_SOFTWARE,
                                               .config = { PERF_COUNT_SW_TASK_CLOCK },
                                               .user_only = true };
    struct per_thread_group *per_thread = &s->presence[target->cpu].clock;

    if (per_thread->first.count)
        return 0;

    int rc = per_thread_group_open(per_thread, s->os, &clock, 1, target, &s->threads);
    return rc || target->start_on_exec ? rc : per_thread_group_switch(per_thread, s->os, true);
}

static void open_event_group(struct session *s, struct open_group *group)
{
    struct kernel_target target = { EVERY_TASK, group->pmu_instance->cpu };
    struct kernel_event events[MAX_GROUP_EVENTS];
    struct error why;
    int rc = 0;

    if (pmu_instance_is_lent(group->pmu_instance, &s->lent)) {
        group->reading->state = STATE_LENT;
        return;
    }
    if (counts_task(s, group)) {
        target = (struct kernel_target){ s->target.pid, target.cpu, s->target.start_on_exec };
        rc = may_take_turns(group) ? open_presence(s, &target) : 0;
    }
    plan_kernel_events(s->plan, group->event_group, group->pmu_instance, events);
    if (!rc)
        rc = per_thread_group_open(&group->per_thread, s->os, events, group->event_group->count,
                                   &target, counts_task(s, group) ? &s->threads : NULL);
    group->reading->state = STATE_MEASURING;
    if (rc) {
        plan_explain_refusal(s->plan, group->event_group->pmu_set, -rc, &why);
        fail(s, group, &why);
    }
}

static struct task_instant task_now(struct session *s, const struct open_group *group)
{
    struct presence *presence = &s->presence[group->pmu_instance->cpu];
    struct kernel_delta delta;

    if (!may_take_turns(group))
        return (struct task_instant){ s->os->monotonic_ns(s->os) };
    if (!per_thread_group_read(&presence->clock, s->os, &delta))
        presence->total_ns += (int64_t)delta.running_ns;
    return (struct task_instant){ s->os->monotonic_ns(s->os), presence->total_ns };
}

/* `chosen` is a set of positions among a PMU instance's open groups. */
#define FOR_EACH_CHOSEN(group, first, chosen)                                                      \
    for (uint64_t left = (chosen); left && ((group) = (first) + __builtin_ctzll(left));            \
         left &= left - 1)

static void start_event_groups(struct session *s, struct open_group *first, uint64_t chosen)
{
    bool is_timed = chosen && counts_task(s, first), by_exec = is_timed && s->target.start_on_exec;
    struct open_group *group;

    FOR_EACH_CHOSEN(group, first, chosen) {
        int rc = by_exec ? 0 : per_thread_group_switch(&group->per_thread, s->os, true);

        group->on = true;
        if (rc)
            fail_call(s, group, rc);
    }
    if (!is_timed)
        return;

    struct task_instant now =
        by_exec ? (struct task_instant){ s->os->monotonic_ns(s->os) } : task_now(s, first);
    FOR_EACH_CHOSEN(group, first, chosen)
        task_timer_start(&group->timer, now);
}

static void time_laps(struct session *s, struct open_group *first, uint64_t chosen)
{
    struct open_group *group;

    if (!chosen || !counts_task(s, first))
        return;

    struct task_instant now = task_now(s, first);
    FOR_EACH_CHOSEN(group, first, chosen)
        task_timer_lap(&group->timer, now);
}

static void add_delta(struct open_group *group, const struct kernel_delta *delta)
{
    struct reading *reading = group->reading;

    reading->on_seconds += ns_to_seconds((int64_t)delta->enabled_ns);
    if (count_is_sample((double)delta->running_ns, (double)delta->enabled_ns)) {
        reading->counted_seconds += ns_to_seconds((int64_t)delta->running_ns);
        for (size_t i = 0; i < group->event_group->count; i++)
            reading->counts[i] += delta->counts[i];
    }
    reading->state = reading->counted_seconds > 0 ? STATE_MEASURING : STATE_STARVED;
}

/* The counters stay open, and the next read mends the state. */
static void miss_delta(struct session *s, struct open_group *group, const struct error *why)
{
    group->reading->state = STATE_FAILED;
    group->reading->has_gap |= why != &held_back;
    s->counts.failures[group->event_group->index] = *why;
}

/* A task's shares are cleared only if it runs while they are read, which a second read shows.
 * Otherwise their 8 bits span earlier slots too: twice the reading's own cost up to one point. */
static bool shares_are_stale(struct session *s, struct open_group *group,
                             struct kernel_delta *delta)
{
    struct kernel_delta more;
    bool is_running = !per_thread_group_read(&group->per_thread, s->os, &more) && more.running_ns;

    if (is_running)
        kernel_delta_add(delta, &more, group->event_group->count);

    uint64_t slots = delta->counts[0];
    bool stale = slots && group->earlier_slots > 2 * (group->reading->counts[0] + slots);
    group->uncleared_slots = is_running ? 0 : group->uncleared_slots + slots;
    return stale;
}

static void collect(struct session *s, struct open_group *group)
{
    struct kernel_delta delta;
    int rc = per_thread_group_read(&group->per_thread, s->os, &delta);
    bool of_task = counts_task(s, group);
    bool stale = !rc && of_task && event_group_has_shares(group->event_group) &&
                 shares_are_stale(s, group, &delta);

    group->is_unread = rc == -EAGAIN;
    if (of_task && (!rc || rc == -ERANGE))
        task_timer_restate(&group->timer, &delta);
    else if (!rc && !delta.enabled_ns)
        rc = -ESTALE; /* it was on, yet its clock stands still */
    if (stale || rc == -ERANGE || rc == -EAGAIN)
        miss_delta(s, group, stale ? &stale_shares : rc == -ERANGE ? &stepped_back : &held_back);
    else if (rc)
        fail_call(s, group, rc);
    else
        add_delta(group, &delta);
}

static bool is_due(const struct session *s, const struct open_group *group)
{
    return group->per_thread.first.count && group->event_group->slices & s->running;
}

static void stop(struct session *s, struct open_group *group)
{
    int rc = group->on ? per_thread_group_switch(&group->per_thread, s->os, false) : 0;

    group->on = false;
    if (rc)
        fail_call(s, group, rc);
}

/* Stop, start, and only then read: a stopped group is read without interrupting its CPU. */
static void switch_pmu_instance(struct session *s, struct open_group *first, uint64_t chosen,
                                bool collect_all)
{
    uint64_t on = 0, due = 0, unread = 0;
    struct open_group *group;

    FOR_EACH_CHOSEN(group, first, chosen) {
        on |= (uint64_t)group->on << (group - first);
        due |= (uint64_t)is_due(s, group) << (group - first);
        unread |= (uint64_t)group->is_unread << (group - first);
    }

    uint64_t to_collect = collect_all ? on | unread : on & ~due;
    time_laps(s, first, to_collect & on);
    FOR_EACH_CHOSEN(group, first, on & ~due) {
        if (event_group_has_shares(group->event_group)) { /* only this clears them */
            collect(s, group);
            to_collect ^= UINT64_C(1) << (group - first);
        }
        stop(s, group);
    }
    start_event_groups(s, first, due & ~on);
    FOR_EACH_CHOSEN(group, first, to_collect)
        if (group->per_thread.first.count)
            collect(s, group);
}

/* Visits only the event groups of these slices, or a rotation's cost would grow with the square of
 * their number. Each PMU instance of a PMU set has the same event groups. Returns the next PMU
 * set's first open group. */
static struct open_group *switch_pmu_set(struct session *s, struct open_group *first,
                                         slice_set slices, bool collect_all)
{
    const struct open_group *end = s->open_groups.items + s->open_groups.count;
    const struct pmu_set *pmu_set = first->event_group->pmu_set;
    uint64_t chosen = 0;
    size_t per_pmu_instance = 0;

    for (; first + per_pmu_instance < end &&
           first[per_pmu_instance].pmu_instance == first->pmu_instance;
         per_pmu_instance++)
        if (first[per_pmu_instance].event_group->slices & slices)
            chosen |= UINT64_C(1) << per_pmu_instance;
    for (; first < end && first->event_group->pmu_set == pmu_set; first += per_pmu_instance)
        switch_pmu_instance(s, first, chosen, collect_all);
    return first;
}

/* Every task counter was opened to start on exec, but only those of the first slices may. */
static void disarm_resting_event_groups(struct session *s)
{
    s->target.start_on_exec = false;
    VECTOR_FOR_EACH(group, &s->open_groups)
        if (group->per_thread.first.count && !group->on && counts_task(s, group)) {
            per_thread_group_close(&group->per_thread, s->os);
            open_event_group(s, group);
        }
}

void session_switch(struct session *s, slice_set slices, bool collect_all)
{
    slice_set concerned = collect_all ? EVERY_SLICE : s->running | slices;

    s->running = slices;
    for (struct open_group *next = s->open_groups.items;
         next && next < s->open_groups.items + s->open_groups.count;)
        next = switch_pmu_set(s, next, concerned, collect_all);
    if (s->target.start_on_exec)
        disarm_resting_event_groups(s);
    if (collect_all)
        audit_counts(&s->counts);
}

void session_collect_cpu(struct session *s, int cpu)
{
    VECTOR_FOR_EACH(group, &s->open_groups) {
        const struct pmu_set *pmu_set = group->event_group->pmu_set;

        if (group->on &&
            group->pmu_instance - pmu_set->pmu_instances.items == pmu_set->pmu_instance_of[cpu]) {
            time_laps(s, group, 1);
            collect(s, group);
        }
    }
}

/* Adds the open groups of the PMU set whose event groups start at `first`. */
static bool add_event_groups(struct session *s, struct arena *arena, size_t first)
{
    const struct plan *plan = s->plan;
    const struct pmu_set *pmu_set = plan->event_groups.items[first]->pmu_set;
    struct cpuset pmu_instances = { 0 };

    CPUSET_FOR_EACH(cpu, &plan->options.cpus)
        if (pmu_set->pmu_instance_of[cpu] >= 0)
            cpuset_add(&pmu_instances, pmu_set->pmu_instance_of[cpu]);
    CPUSET_FOR_EACH(pmu_instance, &pmu_instances)
        for (size_t i = first;
             i < plan->event_groups.count && plan->event_groups.items[i]->pmu_set == pmu_set; i++)
            if (!plan->event_groups.items[i]->is_relayed &&
                !VECTOR_ADD(arena, &s->open_groups,
                            (struct open_group){ plan->event_groups.items[i],
                                                 &pmu_set->pmu_instances.items[pmu_instance],
                                                 &s->counts.readings[i][pmu_instance] }))
                return false;
    return true;
}

static bool allocate(struct session *s, struct arena *arena)
{
    const struct plan *plan = s->plan;
    struct event_group *const *event_groups = plan->event_groups.items;

    if (plan->options.per_task)
        s->presence = arena_array(arena, (size_t)plan->machine->cpu_limit, sizeof *s->presence);
    if (!counts_allocate(&s->counts, plan) || (plan->options.per_task && !s->presence))
        return false;
    for (size_t i = 0; i < plan->event_groups.count; i++)
        if ((!i || event_groups[i]->pmu_set != event_groups[i - 1]->pmu_set) &&
            !add_event_groups(s, arena, i))
            return false;
    VECTOR_FOR_EACH(group, &s->open_groups)
        if (group->pmu_instance->pmu->type == POWERCAP_TYPE &&
            !VECTOR_ADD(arena, &s->powercap_open_groups, group))
            return false;
    return true;
}

/* Shared counters first: if descriptors run out, these few still serve every CPU. */
static void open_event_groups(struct session *s)
{
    for (int shared = 1; shared >= 0; shared--)
        VECTOR_FOR_EACH(group, &s->open_groups)
            if ((group->pmu_instance->pmu->kind == PMU_SHARED) == shared)
                open_event_group(s, group);
}

/* A thread that starts meanwhile has inherited some of the counters, and there is no telling which.
 * So it all begins again, but not for ever: some processes never stop starting threads. */
int session_reopen(struct session *s, struct error *err)
{
    enum { ATTEMPTS = 3 };
    bool lists = s->presence && s->target.with_threads;
    struct threads now = { 0 };
    int rc = lists ? threads_list(&now, s->os, s->target.pid) : 0;

    for (int attempt = 0; !rc && attempt < ATTEMPTS; attempt++) {
        session_close(s);
        s->threads = now;
        now = (struct threads){ 0 };
        open_event_groups(s);
        /* Once they are open, a failed listing only costs the check. */
        if (!lists || threads_list(&now, s->os, s->target.pid) ||
            threads_include(&s->threads, &now))
            break;
    }
    arena_free(&now.arena);
    return rc ? error_set(err, -rc, "cannot list the threads of process %d: %s", s->target.pid,
                          strerror(-rc))
              : 0;
}

int session_open(const struct plan *plan, const struct session_target *target, struct session **out,
                 struct error *err)
{
    struct arena *arena = &plan->machine->arena;
    struct session *s = ARENA_NEW(arena, struct session);

    *out = NULL;
    if (!s)
        return error_no_memory(err);
    *s = (struct session){ plan, plan->machine->os, *target, .lent = plan->options.lent };
    if (!allocate(s, arena))
        return error_no_memory(err);
    *out = s;
    return session_reopen(s, err);
}

void session_close(struct session *s)
{
    if (!s)
        return;
    VECTOR_FOR_EACH(group, &s->open_groups)
        close_event_group(s, group);
    for (int cpu = 0; s->presence && cpu < s->plan->machine->cpu_limit; cpu++)
        per_thread_group_close(&s->presence[cpu].clock, s->os);
    arena_free(&s->threads.arena);
    s->threads = (struct threads){ 0 };
}

int64_t session_poll(struct session *s)
{
    int64_t now_ns = s->os->monotonic_ns(s->os), due_ns = INT64_MAX;

    VECTOR_FOR_EACH(item, &s->powercap_open_groups) {
        struct open_group *group = *item;

        if (!group->on)
            continue;
        if (group->per_thread.first.files.last_ns + POWERCAP_READ_EVERY_NS <= now_ns)
            collect(s, group);
        due_ns = MIN(due_ns, group->per_thread.first.files.last_ns + POWERCAP_READ_EVERY_NS);
    }
    return due_ns;
}

const struct counts *session_counts(const struct session *s)
{
    return &s->counts;
}

void session_supply(struct session *s, const struct event_group *event_group, int pmu_instance,
                    const struct reading *reading, const struct error *failure)
{
    struct reading *own = &s->counts.readings[event_group->index][pmu_instance];

    memcpy(own->counts, reading->counts, event_group->count * sizeof *own->counts);
    *own = (struct reading){ reading->state, reading->on_seconds, reading->counted_seconds,
                             own->counts };
    if (failure)
        s->counts.failures[event_group->index] = *failure;
    audit_counts(&s->counts);
}

static void clear_reading(struct open_group *group)
{
    group->reading->on_seconds = group->reading->counted_seconds = 0;
    group->reading->has_gap = false;
    group->earlier_slots = group->uncleared_slots;
    group->reading->withheld = 0;
    memset(group->reading->counts, 0, group->event_group->count * sizeof *group->reading->counts);
}

void session_clear(struct session *s)
{
    VECTOR_FOR_EACH(group, &s->open_groups)
        clear_reading(group);
}

static void reopen(struct session *s, struct open_group *group)
{
    open_event_group(s, group);
    if (is_due(s, group))
        start_event_groups(s, group, 1);
}

static bool is_suspended(const struct open_group *group)
{
    return group->reading->state == STATE_PAUSED || group->reading->state == STATE_LENT;
}

/* AMD's memory counters stop at 2^48, within days, and only recent kernels reset them. Energy is
 * left alone: in its tiny PMU set it passes this mark every minute, and the kernel extends it. */
static bool may_saturate(const struct open_group *group)
{
    for (size_t i = 0;
         group->pmu_instance->pmu->kind == PMU_SHARED && i < group->per_thread.first.count; i++)
        if (group->per_thread.first.total.counts[i] >> 46 &&
            group->event_group->counters[i]->encoding.scale == 1)
            return true;
    return false;
}

void session_repair(struct session *s)
{
    VECTOR_FOR_EACH(group, &s->open_groups) {
        if (may_saturate(group)) {
            close_event_group(s, group);
        }
        if (!group->per_thread.first.count && !is_suspended(group))
            reopen(s, group);
    }
}

static void suspend(struct session *s, struct open_group *group, enum count_state state)
{
    close_event_group(s, group);
    clear_reading(group);
    group->reading->state = state;
}

void session_pause(struct session *s)
{
    VECTOR_FOR_EACH(group, &s->open_groups)
        suspend(s, group, STATE_PAUSED);
}

void session_resume(struct session *s)
{
    VECTOR_FOR_EACH(group, &s->open_groups)
        if (group->reading->state == STATE_PAUSED)
            reopen(s, group);
}

void session_lend(struct session *s, const struct lent *lent)
{
    s->lent = *lent;
    VECTOR_FOR_EACH(group, &s->open_groups) {
        bool is_lent = pmu_instance_is_lent(group->pmu_instance, lent);

        if (is_lent && !is_suspended(group))
            suspend(s, group, STATE_LENT);
        else if (!is_lent && group->reading->state == STATE_LENT)
            reopen(s, group);
    }
}
