#include "groups/counting/event_group.h"

#include "collectors/perf/access.h"
#include "common/text.h"
#include "groups/machine/cpu_list.h"

#include <sched.h>
#include <string.h>

int bundle_find(const struct bundle *bundle, const struct counter *counter)
{
    for (size_t i = 0; i < bundle->count; i++)
        if (bundle->counters[i] == counter)
            return (int)i;
    return -1;
}

const struct description *plan_description(const struct plan *plan, const struct unit *unit)
{
    const struct machine *machine = plan->machine;

    for (size_t type = 1; type < machine->core_type_count; type++)
        if (machine->core_types[type].pmu == unit->pmu)
            return machine->core_types[type].description;
    return machine->core_types[0].description;
}

bool plan_counts_task(const struct plan *plan, const struct unit *unit)
{
    return plan->options.per_task && unit->domain == DOMAIN_THREAD;
}

int plan_explain_refusal(const struct plan *plan, const struct unit *unit, int errnum,
                         struct error *err)
{
    if (unit->pmu->type == POWERCAP_TYPE)
        return powercap_explain(errnum, err);
    return access_explain(plan->machine->host, errnum, !plan_counts_task(plan, unit), err);
}

void plan_kernel_events(const struct plan *plan, const struct bundle *bundle,
                        const struct site *site, struct kernel_event *events)
{
    for (size_t i = 0; i < bundle->count; i++) {
        const struct counter *counter = bundle->counters[i];

        events[i].type = (counter->guest_of ? counter->guest_of : site->pmu)->type;
        events[i].user_only =
            counter->kernel == KERNEL_ON_REQUEST || plan->verdicts[counter->index].user_only;
        memcpy(events[i].config, counter->encoding.config, sizeof events[i].config);
    }
}

static bool counts_energy(const struct pmu *pmu)
{
    return pmu->type == POWERCAP_TYPE || text_after(pmu->name, "power");
}

bool site_is_lent(const struct site *site, const struct lent *lent)
{
    if (site->pmu->kind == PMU_CORE)
        return lent->whole_node || cpuset_has(&lent->cpus, site->cpu);
    return lent->whole_node && site->pmu->kind == PMU_SHARED && !counts_energy(site->pmu);
}

/* A lent one only if there is no other. */
static const struct site *find_site(const struct plan *plan, const struct unit *unit,
                                    const struct lent *lent)
{
    const struct site *site = NULL;

    CPUSET_FOR_EACH(cpu, &plan->options.cpus)
        if (unit->site_of[cpu] >= 0 && (!site || site_is_lent(site, lent)))
            site = &unit->sites.items[unit->site_of[cpu]];
    return site;
}

const struct site *plan_trial_site(const struct plan *plan, const struct unit *unit)
{
    return find_site(plan, unit, &plan->options.lent);
}

bool plan_lacks_trials(const struct plan *plan, const struct lent *lent)
{
    VECTOR_FOR_EACH(bundle, &plan->bundles)
        if (site_is_lent(find_site(plan, (*bundle)->unit, lent), lent))
            return true;
    return false;
}

/* A group that is switched off takes no counter. */
static int try_opening(const struct host *host, const struct kernel_event *events, size_t count,
                       const struct kernel_target *target)
{
    struct kernel_group group;
    int rc = kernel_group_open(&group, host, events, count, target);

    kernel_group_close(&group, host);
    return rc;
}

static int try_site(const struct plan *plan, const struct counter *counter, const struct site *site)
{
    const struct bundle alone = { .unit = counter->unit, .counters = { counter }, .count = 1 };
    struct kernel_event event;

    plan_kernel_events(plan, &alone, site, &event);
    return try_opening(plan->machine->host, &event, 1,
                       &(struct kernel_target){ EVERY_TASK, site->cpu });
}

static bool opens_somewhere(const struct plan *plan, const struct counter *counter)
{
    VECTOR_FOR_EACH(site, &counter->unit->sites)
        if (!try_site(plan, counter, site))
            return true;
    return false;
}

void plan_drop_absent_sites(const struct plan *plan, const struct counter *counter)
{
    const struct unit *unit = counter->unit;
    struct cpuset sites = { 0 };

    if (unit->sites.count < 2 || !text_after(unit->pmu->name, "uncore_"))
        return;
    CPUSET_FOR_EACH(cpu, &plan->options.cpus)
        if (unit->site_of[cpu] >= 0)
            cpuset_add(&sites, unit->site_of[cpu]);
    CPUSET_FOR_EACH(site, &sites) {
        if (try_site(plan, counter, &unit->sites.items[site]) != -EINVAL)
            continue;
        if (!opens_somewhere(plan, counter))
            return;
        CPUSET_FOR_EACH(cpu, &plan->machine->cpus)
            if (unit->site_of[cpu] == site)
                unit->site_of[cpu] = -1;
    }
}

/* A thread's events run only while it is on their type of core, so on a hybrid it goes there. */
static int try_on_this_thread(const struct plan *plan, const struct bundle *bundle,
                              const struct kernel_event *events, int cpu)
{
    static const struct kernel_target this_thread = { 0, EVERY_CPU };
    struct cpuset before = { 0 };
    bool is_hybrid = false;

    CPUSET_FOR_EACH(other, &plan->machine->cpus)
        is_hybrid |= bundle->unit->site_of[other] < 0;

    bool moved = is_hybrid &&
                 !sched_getaffinity(0, sizeof before.words, (cpu_set_t *)before.words) &&
                 !cpus_confine(&cpu, 1);
    int rc = kernel_group_try(plan->machine->host, events, bundle->count, &this_thread);

    if (moved)
        sched_setaffinity(0, sizeof before.words, (cpu_set_t *)before.words);
    return rc;
}

static int try_bundle(const struct plan *plan, const struct bundle *bundle)
{
    const struct site *site = plan_trial_site(plan, bundle->unit);
    struct kernel_target target = { EVERY_TASK, site->cpu };
    struct kernel_event events[MAX_GROUP_EVENTS];

    if (plan_counts_task(plan, bundle->unit))
        target = (struct kernel_target){ 0, EVERY_CPU };
    plan_kernel_events(plan, bundle, site, events);
    if (site_is_lent(site, &plan->options.lent))
        return try_opening(plan->machine->host, events, bundle->count, &target);
    if (target.cpu == EVERY_CPU)
        return try_on_this_thread(plan, bundle, events, site->cpu);
    return kernel_group_try(plan->machine->host, events, bundle->count, &target);
}

static bool is_leader(const struct bundle *bundle, const struct counter *counter)
{
    for (size_t i = 0; i < bundle->count; i++)
        if (bundle->counters[i]->leader == counter)
            return true;
    return false;
}

/* A kernel that knows no constraints deals its counters out in the group's order, so the events
 * that need the first counters go first. Guests from another PMU go last. */
static bool goes_before(const struct bundle *bundle, const struct counter *counter,
                        const struct counter *other)
{
    if (counter->constraint)
        return !is_leader(bundle, other) &&
               (!other->constraint || counter->constraint < other->constraint);
    return !counter->guest_of && other->guest_of;
}

static bool meets_constraints(const struct bundle *bundle)
{
    int taken = 0;

    for (size_t i = 0; i < bundle->count; i++)
        if (bundle->counters[i]->constraint && ++taken > bundle->counters[i]->constraint)
            return false;
    return true;
}

/* A required leader goes before all others. */
static bool insert(struct bundle *bundle, const struct counter *counter, bool leads)
{
    int present = bundle_find(bundle, counter);
    size_t from = present < 0 ? bundle->count : (size_t)present, to = from;

    if (from == MAX_GROUP_EVENTS)
        return false;
    while (to && (leads || goes_before(bundle, counter, bundle->counters[to - 1])))
        to--;
    memmove(&bundle->counters[to + 1], &bundle->counters[to], (from - to) * sizeof counter);
    bundle->counters[to] = counter;
    bundle->count += present < 0;
    return true;
}

static bool insert_all(struct bundle *bundle, const struct counters *counters)
{
    VECTOR_FOR_EACH(item, counters) {
        const struct counter *counter = *item;

        if ((counter->leader && !insert(bundle, counter->leader, true)) ||
            !insert(bundle, counter, false))
            return false;
    }
    return true;
}

static int try_alone(const struct plan *plan, const struct counter *counter)
{
    struct bundle bundle = { .unit = counter->unit };

    insert_all(&bundle, &(struct counters){ &counter, 1 });
    return try_bundle(plan, &bundle);
}

int plan_ask_about(struct plan *plan, const struct counter *counter, struct error *err)
{
    struct verdict *verdict = &plan->verdicts[counter->index];
    int rc = try_alone(plan, counter);

    if (rc == -EACCES && counter->kernel == KERNEL_IF_ALLOWED) {
        verdict->user_only = true;
        rc = try_alone(plan, counter);
    }
    verdict->asked = true;
    verdict->blocked = rc == -EBUSY;
    if (!rc || verdict->blocked)
        return 0;
    if (plan_explain_refusal(plan, counter->unit, -rc, err) != -EACCES)
        error_prefix(err, "%s", counter->name);
    verdict->refusal = machine_keep_error(plan->machine, err);
    return verdict->refusal ? 0 : error_no_memory(err);
}

/* Where a counter does not run even alone, someone else holds the PMU for now, and a trial that
 * does not run says nothing. Splitting would gain nothing, so the kernel's word has to do. */
static bool fits(const struct plan *plan, const struct bundle *bundle)
{
    int rc = try_bundle(plan, bundle);

    for (size_t i = 0; rc == -EBUSY && i < bundle->count; i++)
        if (plan->verdicts[bundle->counters[i]->index].blocked)
            return true;
    return !rc;
}

bool bundle_holds(const struct bundle *bundle, const struct counters *counters)
{
    VECTOR_FOR_EACH(counter, counters)
        if (bundle_find(bundle, *counter) < 0)
            return false;
    return true;
}

bool bundle_join(const struct plan *plan, struct bundle *bundle, const struct counters *counters)
{
    struct bundle joined = *bundle;

    if (!insert_all(&joined, counters) || !meets_constraints(&joined) || !fits(plan, &joined))
        return false;
    *bundle = joined;
    return true;
}
