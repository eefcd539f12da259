#include "groups/counting/session.h"

#include "groups/checks/audit.h"
#include "groups/counting/per_thread_group.h"
#include "groups/counting/task_timer.h"
#include "groups/metrics/status.h"

#include <string.h>
#include <sys/param.h>

/* A count that ran for less than this part of its time is no sample of it: beside a pinned
 * profiler, it ran just when the profiled job did not. */
enum { LARGEST_STRETCH = 10 };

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

/* One bundle on one site. */
struct probe {
    const struct bundle *bundle;
    const struct site *site;
    struct tally *tally;
    struct crew crew;
    bool on;
    bool is_unread;          /* the kernel still has counts that were due */
    struct task_timer timer; /* kept only where a task is counted */
    /* Of a task's top-down shares: the slots in the register now, and those from before the tally.
     */
    uint64_t uncleared_slots, earlier_slots;
};

/* The task's time on one CPU. */
struct presence {
    struct crew clock;
    int64_t total_ns;
};

struct session {
    const struct plan *plan;
    const struct host *host;
    struct session_target target;
    struct counts counts;
    VECTOR(struct probe) probes; /* unit by unit, site by site */
    VECTOR(struct probe *) powercap_probes;
    struct presence *presence; /* by CPU */
    struct threads threads;    /* of the target, when the probes were opened */
    slice_set running;
    struct lent lent;
};

static void close_probe(struct session *s, struct probe *probe)
{
    crew_close(&probe->crew, s->host);
    probe->on = probe->is_unread = false;
    probe->timer = (struct task_timer){ 0 };
    probe->uncleared_slots = probe->earlier_slots = 0;
}

static void fail(struct session *s, struct probe *probe, const struct error *why)
{
    close_probe(s, probe);
    probe->tally->has_gap = true;
    probe->tally->state = state_of_error(why);
    s->counts.failures[probe->bundle->index] = *why;
}

static void fail_call(struct session *s, struct probe *probe, int rc)
{
    struct error why;

    if (rc == -ESTALE)
        error_record(&why, ESTALE,
                     "the kernel has stopped the counters, as it does on a CPU that goes offline");
    else
        error_record(&why, EIO, "cannot use the counters: %s", strerror(-rc));
    fail(s, probe, &why);
}

static bool counts_task(const struct session *s, const struct probe *probe)
{
    return s->presence && plan_counts_task(s->plan, probe->bundle->unit);
}

/* Software events need no counter, so they never take turns. */
static bool may_take_turns(const struct probe *probe)
{
    return probe->site->pmu->kind != PMU_SOFTWARE;
}

static int open_presence(struct session *s, const struct kernel_target *target)
{
    static const struct kernel_event clock = { .type = PERF_TYPE_SOFTWARE,
                                               .config = { PERF_COUNT_SW_TASK_CLOCK },
                                               .user_only = true };
    struct crew *crew = &s->presence[target->cpu].clock;

    if (crew->first.count)
        return 0;

    int rc = crew_open(crew, s->host, &clock, 1, target, &s->threads);
    return rc || target->start_on_exec ? rc : crew_switch(crew, s->host, true);
}

static void open_probe(struct session *s, struct probe *probe)
{
    struct kernel_target target = { EVERY_TASK, probe->site->cpu };
    struct kernel_event events[MAX_GROUP_EVENTS];
    struct error why;
    int rc = 0;

    if (site_is_lent(probe->site, &s->lent)) {
        probe->tally->state = STATE_LENT;
        return;
    }
    if (counts_task(s, probe)) {
        target = (struct kernel_target){ s->target.pid, target.cpu, s->target.start_on_exec };
        rc = may_take_turns(probe) ? open_presence(s, &target) : 0;
    }
    plan_kernel_events(s->plan, probe->bundle, probe->site, events);
    if (!rc)
        rc = crew_open(&probe->crew, s->host, events, probe->bundle->count, &target,
                       counts_task(s, probe) ? &s->threads : NULL);
    probe->tally->state = STATE_MEASURING;
    if (rc) {
        plan_explain_refusal(s->plan, probe->bundle->unit, -rc, &why);
        fail(s, probe, &why);
    }
}

static struct task_instant task_now(struct session *s, const struct probe *probe)
{
    struct presence *presence = &s->presence[probe->site->cpu];
    struct kernel_delta delta;

    if (!may_take_turns(probe))
        return (struct task_instant){ s->host->monotonic_ns(s->host) };
    if (!crew_read(&presence->clock, s->host, &delta))
        presence->total_ns += (int64_t)delta.running_ns;
    return (struct task_instant){ s->host->monotonic_ns(s->host), presence->total_ns };
}

/* `chosen` is a set of positions among a site's probes. */
#define FOR_EACH_CHOSEN(probe, first, chosen)                                                      \
    for (uint64_t left = (chosen); left && ((probe) = (first) + __builtin_ctzll(left));            \
         left &= left - 1)

static void start_probes(struct session *s, struct probe *first, uint64_t chosen)
{
    bool is_timed = chosen && counts_task(s, first), by_exec = is_timed && s->target.start_on_exec;
    struct probe *probe;

    FOR_EACH_CHOSEN(probe, first, chosen) {
        int rc = by_exec ? 0 : crew_switch(&probe->crew, s->host, true);

        probe->on = true;
        if (rc)
            fail_call(s, probe, rc);
    }
    if (!is_timed)
        return;

    struct task_instant now =
        by_exec ? (struct task_instant){ s->host->monotonic_ns(s->host) } : task_now(s, first);
    FOR_EACH_CHOSEN(probe, first, chosen)
        task_timer_start(&probe->timer, now);
}

static void time_laps(struct session *s, struct probe *first, uint64_t chosen)
{
    struct probe *probe;

    if (!chosen || !counts_task(s, first))
        return;

    struct task_instant now = task_now(s, first);
    FOR_EACH_CHOSEN(probe, first, chosen)
        task_timer_lap(&probe->timer, now);
}

static void add_delta(struct probe *probe, const struct kernel_delta *delta)
{
    struct tally *tally = probe->tally;

    tally->on_seconds += ns_to_seconds((int64_t)delta->enabled_ns);
    if (delta->running_ns >= delta->enabled_ns / LARGEST_STRETCH) {
        tally->counted_seconds += ns_to_seconds((int64_t)delta->running_ns);
        for (size_t i = 0; i < probe->bundle->count; i++)
            tally->counts[i] += delta->counts[i];
    }
    tally->state = tally->counted_seconds > 0 ? STATE_MEASURING : STATE_STARVED;
}

/* The counters stay open, and the next read mends the state. */
static void miss_delta(struct session *s, struct probe *probe, const struct error *why)
{
    probe->tally->state = STATE_FAILED;
    probe->tally->has_gap |= why != &held_back;
    s->counts.failures[probe->bundle->index] = *why;
}

/* A task's shares are cleared only if it runs while they are read, which a second read shows.
 * Otherwise their 8 bits span earlier slots too: twice the tally's own cost up to one point. */
static bool shares_are_stale(struct session *s, struct probe *probe, struct kernel_delta *delta)
{
    struct kernel_delta more;
    bool is_running = !crew_read(&probe->crew, s->host, &more) && more.running_ns;

    if (is_running)
        kernel_delta_add(delta, &more, probe->bundle->count);

    uint64_t slots = delta->counts[0];
    bool stale = slots && probe->earlier_slots > 2 * (probe->tally->counts[0] + slots);
    probe->uncleared_slots = is_running ? 0 : probe->uncleared_slots + slots;
    return stale;
}

static void collect(struct session *s, struct probe *probe)
{
    struct kernel_delta delta;
    int rc = crew_read(&probe->crew, s->host, &delta);
    bool of_task = counts_task(s, probe);
    bool stale =
        !rc && of_task && bundle_has_shares(probe->bundle) && shares_are_stale(s, probe, &delta);

    probe->is_unread = rc == -EAGAIN;
    if (of_task && (!rc || rc == -ERANGE))
        task_timer_restate(&probe->timer, &delta);
    else if (!rc && !delta.enabled_ns)
        rc = -ESTALE; /* it was on, yet its clock stands still */
    if (stale || rc == -ERANGE || rc == -EAGAIN)
        miss_delta(s, probe, stale ? &stale_shares : rc == -ERANGE ? &stepped_back : &held_back);
    else if (rc)
        fail_call(s, probe, rc);
    else
        add_delta(probe, &delta);
}

static bool is_due(const struct session *s, const struct probe *probe)
{
    return probe->crew.first.count && probe->bundle->slices & s->running;
}

static void stop(struct session *s, struct probe *probe)
{
    int rc = probe->on ? crew_switch(&probe->crew, s->host, false) : 0;

    probe->on = false;
    if (rc)
        fail_call(s, probe, rc);
}

/* Stop, start, and only then read: a stopped group is read without interrupting its CPU. */
static void switch_site(struct session *s, struct probe *first, uint64_t chosen, bool collect_all)
{
    uint64_t on = 0, due = 0, unread = 0;
    struct probe *probe;

    FOR_EACH_CHOSEN(probe, first, chosen) {
        on |= (uint64_t)probe->on << (probe - first);
        due |= (uint64_t)is_due(s, probe) << (probe - first);
        unread |= (uint64_t)probe->is_unread << (probe - first);
    }

    uint64_t to_collect = collect_all ? on | unread : on & ~due;
    time_laps(s, first, to_collect & on);
    FOR_EACH_CHOSEN(probe, first, on & ~due) {
        if (bundle_has_shares(probe->bundle)) { /* only this clears them */
            collect(s, probe);
            to_collect ^= UINT64_C(1) << (probe - first);
        }
        stop(s, probe);
    }
    start_probes(s, first, due & ~on);
    FOR_EACH_CHOSEN(probe, first, to_collect)
        if (probe->crew.first.count)
            collect(s, probe);
}

/* Visits only the bundles of these slices, or a rotation's cost would grow with the square of their
 * number. Each site of a unit has the same bundles. Returns the next unit's first probe. */
static struct probe *switch_unit(struct session *s, struct probe *first, slice_set slices,
                                 bool collect_all)
{
    const struct probe *end = s->probes.items + s->probes.count;
    const struct unit *unit = first->bundle->unit;
    uint64_t chosen = 0;
    size_t per_site = 0;

    for (; first + per_site < end && first[per_site].site == first->site; per_site++)
        if (first[per_site].bundle->slices & slices)
            chosen |= UINT64_C(1) << per_site;
    for (; first < end && first->bundle->unit == unit; first += per_site)
        switch_site(s, first, chosen, collect_all);
    return first;
}

/* Every task counter was opened to start on exec, but only those of the first slices may. */
static void disarm_resting_probes(struct session *s)
{
    s->target.start_on_exec = false;
    VECTOR_FOR_EACH(probe, &s->probes)
        if (probe->crew.first.count && !probe->on && counts_task(s, probe)) {
            crew_close(&probe->crew, s->host);
            open_probe(s, probe);
        }
}

void session_switch(struct session *s, slice_set slices, bool collect_all)
{
    slice_set concerned = collect_all ? EVERY_SLICE : s->running | slices;

    s->running = slices;
    for (struct probe *next = s->probes.items; next && next < s->probes.items + s->probes.count;)
        next = switch_unit(s, next, concerned, collect_all);
    if (s->target.start_on_exec)
        disarm_resting_probes(s);
    if (collect_all)
        audit_counts(&s->counts);
}

void session_collect_cpu(struct session *s, int cpu)
{
    VECTOR_FOR_EACH(probe, &s->probes) {
        const struct unit *unit = probe->bundle->unit;

        if (probe->on && probe->site - unit->sites.items == unit->site_of[cpu]) {
            time_laps(s, probe, 1);
            collect(s, probe);
        }
    }
}

/* Adds the probes of the unit whose bundles start at `first`. */
static bool add_probes(struct session *s, struct arena *arena, size_t first)
{
    const struct plan *plan = s->plan;
    const struct unit *unit = plan->bundles.items[first]->unit;
    struct cpuset sites = { 0 };

    CPUSET_FOR_EACH(cpu, &plan->options.cpus)
        if (unit->site_of[cpu] >= 0)
            cpuset_add(&sites, unit->site_of[cpu]);
    CPUSET_FOR_EACH(site, &sites)
        for (size_t i = first; i < plan->bundles.count && plan->bundles.items[i]->unit == unit; i++)
            if (!plan->bundles.items[i]->is_relayed &&
                !VECTOR_ADD(arena, &s->probes,
                            (struct probe){ plan->bundles.items[i], &unit->sites.items[site],
                                            &s->counts.tallies[i][site] }))
                return false;
    return true;
}

static bool allocate(struct session *s, struct arena *arena)
{
    const struct plan *plan = s->plan;
    struct bundle *const *bundles = plan->bundles.items;

    if (plan->options.per_task)
        s->presence = arena_array(arena, (size_t)plan->machine->cpu_limit, sizeof *s->presence);
    if (!counts_allocate(&s->counts, plan) || (plan->options.per_task && !s->presence))
        return false;
    for (size_t i = 0; i < plan->bundles.count; i++)
        if ((!i || bundles[i]->unit != bundles[i - 1]->unit) && !add_probes(s, arena, i))
            return false;
    VECTOR_FOR_EACH(probe, &s->probes)
        if (probe->site->pmu->type == POWERCAP_TYPE &&
            !VECTOR_ADD(arena, &s->powercap_probes, probe))
            return false;
    return true;
}

/* Shared counters first: if descriptors run out, these few still serve every CPU. */
static void open_probes(struct session *s)
{
    for (int shared = 1; shared >= 0; shared--)
        VECTOR_FOR_EACH(probe, &s->probes)
            if ((probe->site->pmu->kind == PMU_SHARED) == shared)
                open_probe(s, probe);
}

/* A thread that starts meanwhile has inherited some of the counters, and there is no telling which.
 * So it all begins again, but not for ever: some processes never stop starting threads. */
int session_reopen(struct session *s, struct error *err)
{
    enum { ATTEMPTS = 3 };
    bool lists = s->presence && s->target.with_threads;
    struct threads now = { 0 };
    int rc = lists ? threads_list(&now, s->host, s->target.pid) : 0;

    for (int attempt = 0; !rc && attempt < ATTEMPTS; attempt++) {
        session_close(s);
        s->threads = now;
        now = (struct threads){ 0 };
        open_probes(s);
        /* Once they are open, a failed listing only costs the check. */
        if (!lists || threads_list(&now, s->host, s->target.pid) ||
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
    *s = (struct session){ plan, plan->machine->host, *target, .lent = plan->options.lent };
    if (!allocate(s, arena))
        return error_no_memory(err);
    *out = s;
    return session_reopen(s, err);
}

void session_close(struct session *s)
{
    if (!s)
        return;
    VECTOR_FOR_EACH(probe, &s->probes)
        close_probe(s, probe);
    for (int cpu = 0; s->presence && cpu < s->plan->machine->cpu_limit; cpu++)
        crew_close(&s->presence[cpu].clock, s->host);
    arena_free(&s->threads.arena);
    s->threads = (struct threads){ 0 };
}

int64_t session_tend(struct session *s)
{
    int64_t now_ns = s->host->monotonic_ns(s->host), due_ns = INT64_MAX;

    VECTOR_FOR_EACH(item, &s->powercap_probes) {
        struct probe *probe = *item;

        if (!probe->on)
            continue;
        if (probe->crew.first.files.last_ns + POWERCAP_READ_EVERY_NS <= now_ns)
            collect(s, probe);
        due_ns = MIN(due_ns, probe->crew.first.files.last_ns + POWERCAP_READ_EVERY_NS);
    }
    return due_ns;
}

const struct counts *session_counts(const struct session *s)
{
    return &s->counts;
}

void session_supply(struct session *s, const struct bundle *bundle, int site,
                    const struct tally *tally, const struct error *failure)
{
    struct tally *own = &s->counts.tallies[bundle->index][site];

    memcpy(own->counts, tally->counts, bundle->count * sizeof *own->counts);
    *own = (struct tally){ tally->state, tally->on_seconds, tally->counted_seconds, own->counts };
    if (failure)
        s->counts.failures[bundle->index] = *failure;
    audit_counts(&s->counts);
}

static void clear_tally(struct probe *probe)
{
    probe->tally->on_seconds = probe->tally->counted_seconds = 0;
    probe->tally->has_gap = false;
    probe->earlier_slots = probe->uncleared_slots;
    probe->tally->withheld = 0;
    memset(probe->tally->counts, 0, probe->bundle->count * sizeof *probe->tally->counts);
}

void session_clear(struct session *s)
{
    VECTOR_FOR_EACH(probe, &s->probes)
        clear_tally(probe);
}

static void reopen(struct session *s, struct probe *probe)
{
    open_probe(s, probe);
    if (is_due(s, probe))
        start_probes(s, probe, 1);
}

static bool is_suspended(const struct probe *probe)
{
    return probe->tally->state == STATE_PAUSED || probe->tally->state == STATE_LENT;
}

/* AMD's memory counters stop at 2^48, within days, and only recent kernels reset them. Energy is
 * left alone: in its tiny unit it passes this mark every minute, and the kernel extends it. */
static bool may_saturate(const struct probe *probe)
{
    for (size_t i = 0; probe->site->pmu->kind == PMU_SHARED && i < probe->crew.first.count; i++)
        if (probe->crew.first.total.counts[i] >> 46 &&
            probe->bundle->counters[i]->encoding.scale == 1)
            return true;
    return false;
}

void session_repair(struct session *s)
{
    VECTOR_FOR_EACH(probe, &s->probes) {
        if (may_saturate(probe)) {
            close_probe(s, probe);
        }
        if (!probe->crew.first.count && !is_suspended(probe))
            reopen(s, probe);
    }
}

static void suspend(struct session *s, struct probe *probe, enum count_state state)
{
    close_probe(s, probe);
    clear_tally(probe);
    probe->tally->state = state;
}

void session_pause(struct session *s)
{
    VECTOR_FOR_EACH(probe, &s->probes)
        suspend(s, probe, STATE_PAUSED);
}

void session_resume(struct session *s)
{
    VECTOR_FOR_EACH(probe, &s->probes)
        if (probe->tally->state == STATE_PAUSED)
            reopen(s, probe);
}

void session_lend(struct session *s, const struct lent *lent)
{
    s->lent = *lent;
    VECTOR_FOR_EACH(probe, &s->probes) {
        bool is_lent = site_is_lent(probe->site, lent);

        if (is_lent && !is_suspended(probe))
            suspend(s, probe, STATE_LENT);
        else if (!is_lent && probe->tally->state == STATE_LENT)
            reopen(s, probe);
    }
}
