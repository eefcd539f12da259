/* Which groups hold counters, and for what share of the time. */
#include "events.h"

enum { MAX_COUNTERS = 64, MAX_ROTATING_GROUPS = 256 };

/* A bipartite matching of events to the counters that each may use. */
struct assignment {
    uint64_t used;
    uint64_t holder_accepts[MAX_COUNTERS];
};

static struct event *leaders_by_cpu[MAX_CPUS + 1];

static struct event **leaders_of(int cpu)
{
    return &leaders_by_cpu[cpu == ANY_CPU ? MAX_CPUS : cpu];
}

bool schedule_is_empty(int cpu)
{
    return !*leaders_of(cpu);
}

void schedule_add(struct event *leader)
{
    struct event **link = leaders_of(leader->cpu);
    while (*link)
        link = &(*link)->next_leader;
    *link = leader;
}

void schedule_remove(struct event *leader)
{
    struct event **link = leaders_of(leader->cpu);
    while (*link != leader)
        link = &(*link)->next_leader;
    *link = leader->next_leader;
}

const struct rule *constraint_of(const struct pmu *pmu, uint64_t config)
{
    const struct rule *rules = &model->rules[pmu->first_rule];

    for (const struct rule *rule = rules; rule < rules + pmu->rule_count; rule++) {
        if (rule->flags & RULE_CONSTRAINT && rule_matches(rule, config))
            return rule;
    }
    return NULL;
}

const struct pmu *group_hardware(const struct event *leader)
{
    for (const struct event *member = leader; member; member = member->sibling) {
        if (!(member->pmu->flags & PMU_SOFTWARE))
            return member->pmu;
    }
    return NULL;
}

/* Takes a free counter, or one whose holder can be moved to another. */
static bool augment(struct assignment *assignment, uint64_t accepts, uint64_t *tried)
{
    while (accepts & ~*tried) {
        uint64_t untried = accepts & ~*tried;
        uint64_t unused = untried & ~assignment->used;
        int counter = __builtin_ctzll(unused ? unused : untried);

        *tried |= 1ULL << counter;
        if (unused || augment(assignment, assignment->holder_accepts[counter], tried)) {
            assignment->used |= 1ULL << counter;
            assignment->holder_accepts[counter] = accepts;
            return true;
        }
    }
    return false;
}

static bool take_counter(struct assignment *assignment, uint64_t accepts)
{
    uint64_t tried = 0;
    return augment(assignment, accepts, &tried);
}

static bool place_event(struct assignment *assignment, const struct event *event)
{
    if (event->pmu->flags & PMU_FREE_RUNNING)
        return true;
    if (!take_counter(assignment, event->counters))
        return false;
    return !(event->rule_flags & RULE_PAIR) || take_counter(assignment, event->counters << 1);
}

/* Places all of the group or nothing. Like the kernel, it passes over siblings that are off. */
static bool place_group(struct assignment *assignment, const struct event *leader)
{
    struct assignment trial = *assignment;

    for (const struct event *member = leader; member; member = member->sibling) {
        if ((member == leader || member->state == EVENT_ON) && !place_event(&trial, member))
            return false;
    }
    *assignment = trial;
    return true;
}

/* The kernel asks this of an empty PMU, so a group can open and then never run. */
bool group_has_room(const struct event *leader, const struct event *newcomer)
{
    struct assignment assignment = { 0 };
    return place_group(&assignment, leader) && place_event(&assignment, newcomer);
}

static void place_watchdog(struct assignment *assignment, const struct pmu *core)
{
    const struct rule *rule = constraint_of(core, core->generic[PERF_COUNT_HW_CPU_CYCLES]);
    take_counter(assignment, rule ? rule->counters : core->counters);
}

/* The kernel places groups in order until one fails, and rotates the order at every tick. Each
 * group gets the average of a full round. */
static void rotate(struct event *const *groups, int count, const struct assignment *pinned)
{
    for (int first = 0; first < count; first++) {
        struct assignment assignment = *pinned;
        int placed = 0;
        while (placed < count && place_group(&assignment, groups[(first + placed) % count]))
            placed++;

        for (int i = 0; i < placed; i++) {
            struct event *group = groups[(first + i) % count];
            group->share = placed == count ? 1 : group->share + 1.0 / count;
        }
        if (placed == count)
            return;
    }
}

void schedule_update(const struct pmu *hardware, const struct event *changed, struct instant now)
{
    struct assignment pinned = { 0 };
    struct event *rotating[MAX_ROTATING_GROUPS];
    int count = 0;

    if (model->watchdog && hardware && hardware->flags & PMU_CORE)
        place_watchdog(&pinned, hardware);
    for (struct event *group = *leaders_of(changed->cpu); group; group = group->next_leader) {
        bool competes = changed->cpu != ANY_CPU || group->task == changed->task;
        if (!competes || group->state != EVENT_ON || group_hardware(group) != hardware)
            continue;

        counting_advance(group, now);
        group->share = 0;
        if (hardware && !group->attr.pinned) {
            if (count < MAX_ROTATING_GROUPS)
                rotating[count++] = group;
        } else if (place_group(&pinned, group)) {
            group->share = 1;
        } else {
            group->state = EVENT_ERROR;
        }
    }
    rotate(rotating, count, &pinned);
}
