#include "agent/jobs/counting/job_counts.h"

#include "agent/jobs/counting/shared_cpus.h"
#include "agent/jobs/counting/socket_weights.h"
#include "agent/jobs/counting/stretches.h"

#include <stdlib.h>

/* A job's part of one counter of an event group. */
struct tally {
    double count, counted_seconds;
    double share_seconds;        /* the same time, weighted by the job's share of the counter */
    float last_rate, last_share; /* in the job's last part that had a sample; else NaN */
};

/* A PMU set, with its event groups. */
struct counting_unit {
    const struct pmu_set *pmu_set;
    VECTOR(const struct event_group *) event_groups;
    size_t tally_count;
    struct cpuset chosen;      /* scratch: PMU instances */
    struct holding **holdings; /* scratch: one job's, by PMU instance */
};

/* A job's counts at one PMU instance. */
struct holding {
    struct holding *next;
    struct counting_unit *unit;
    int pmu_instance;
    bool is_held;                      /* still */
    double seconds, allocated_seconds; /* the latter is less on a shared CPU */
    struct tally tallies[];
};

struct tally_place {
    struct counting_unit *unit;
    size_t first_tally;
};

struct job_counts {
    struct contexts contexts;
    const struct plan *plan;
    const struct counts *node;
    struct stretches stretches;
    struct socket_weights *weights;
    bool weighs_work;
    struct shared_cpus *shared;
    VECTOR(struct counting_unit *) units;
    struct tally_place *places; /* by event group */
    int *holders;               /* by CPU */
    bool *has_shares;           /* by CPU: it has been divided among its present holders */
};

#define FOR_EACH_HOLDING(holding, job)                                                             \
    for (struct holding * (holding) = (job)->part.holdings; (holding); (holding) = (holding)->next)

static struct tally *tallies_of(const struct job_counts *c, struct holding *holding,
                                const struct event_group *event_group)
{
    return &holding->tallies[c->places[event_group->index].first_tally];
}

static void read_job(const struct contexts *contexts, int cpu, struct operand *operand);

static bool add_event_group(struct job_counts *c, struct series_setup *setup,
                            const struct event_group *event_group)
{
    const struct pmu_set *pmu_set = event_group->pmu_set;
    struct counting_unit *unit = c->units.count ? c->units.items[c->units.count - 1] : NULL;

    if (!unit || unit->pmu_set != pmu_set) {
        if (!(unit = setup_array(setup, 1, sizeof *unit)) ||
            !VECTOR_ADD(setup->arena, &c->units, unit))
            return false;
        unit->pmu_set = pmu_set;
        unit->holdings = setup_array(setup, pmu_set->pmu_instances.count, sizeof(struct holding *));
    }
    c->places[event_group->index] = (struct tally_place){ unit, unit->tally_count };
    unit->tally_count += event_group->count;
    for (size_t i = 0; i < event_group->count; i++)
        c->weighs_work |= event_group->counters[i]->domain != DOMAIN_THREAD &&
                          socket_weights_for(c->weights, event_group, i)->is_by_work;
    return VECTOR_ADD(setup->arena, &unit->event_groups, event_group);
}

struct job_counts *job_counts_declare(struct series_setup *setup,
                                      const struct exported_metrics *exports)
{
    const struct plan *plan = setup->cpu_counters->plan;
    struct job_counts *c = setup_array(setup, 1, sizeof *c);

    if (!c)
        return NULL;
    *c = (struct job_counts){
        { plan->machine, read_job },
        plan,
        session_counts(setup->cpu_counters->session),
        .weights = socket_weights_declare(setup, exports),
        .shared = shared_cpus_declare(setup),
        .places = setup_array(setup, plan->event_groups.count, sizeof *c->places),
        .holders = setup_array(setup, (size_t)plan->machine->cpu_limit, sizeof *c->holders),
        .has_shares = setup_array(setup, (size_t)plan->machine->cpu_limit, sizeof(bool)),
    };
    stretches_declare(&c->stretches, setup);
    for (size_t i = 0; !setup->failed && i < plan->event_groups.count; i++)
        if (!add_event_group(c, setup, plan->event_groups.items[i]))
            setup->failed = true;
    return setup->failed ? NULL : c;
}

static int cpu_of(const struct holding *holding)
{
    return holding->unit->pmu_set->pmu_instances.items[holding->pmu_instance].cpu;
}

static int sharers_of(const struct job_counts *c, const struct holding *holding)
{
    return holding->unit->pmu_set->domain == DOMAIN_THREAD ? c->holders[cpu_of(holding)] : 1;
}

void job_counts_pass_time(const struct job_counts *c, struct job *job, double seconds)
{
    job->part.held_seconds += cpuset_next(&job->held, 0) >= 0 ? seconds : 0;
    FOR_EACH_HOLDING(holding, job)
        if (holding->is_held) {
            holding->seconds += seconds;
            holding->allocated_seconds += seconds / sharers_of(c, holding);
        }
    FOR_EACH_HELD_CPU(held, job)
        if (held->is_held) {
            held->seconds += seconds;
            held->allocated_seconds += seconds / c->holders[held->cpu];
        }
}

void job_counts_follow(struct job_counts *c, struct job *jobs, const struct cpu_sharing *sharing)
{
    shared_cpus_follow(c->shared, jobs, sharing);
}

void job_counts_collect(struct job_counts *c, const struct cpuset *cpus, int64_t now_ns)
{
    stretches_collect(&c->stretches, cpus, c->weighs_work, now_ns);
}

void job_counts_note_change(struct job_counts *c, const struct cpuset *cpus, int64_t now_ns)
{
    stretches_note_change(&c->stretches, cpus, now_ns);
}

void job_counts_rewind(struct job_counts *c, int64_t now_ns)
{
    stretches_rewind(&c->stretches, now_ns);
}

static int compare_cpu(const void *cpu, const void *held)
{
    return *(const int *)cpu - ((const struct held_cpu *)held)->cpu;
}

static struct held_cpu *find_cpu(const struct job *job, int cpu)
{
    return job->part.cpu_count ? bsearch(&cpu, job->part.cpus, job->part.cpu_count,
                                         sizeof *job->part.cpus, compare_cpu)
                               : NULL;
}

static double share_of_cpu(const struct job_counts *c, const struct held_cpu *held,
                           const struct cpu_weights *weights)
{
    if (!c->has_shares[held->cpu])
        return 1.0 / c->holders[held->cpu];
    if (weights->is_by_fetches && held->knows_fetches)
        return held->share_of_fetches;
    return weights->is_by_work ? held->share_of_work : held->share_of_holders;
}

static void note_fetches(const struct job_counts *c, struct held_cpu *held,
                         const struct cpu_stretch *stretch, const struct cpu_portion *portion)
{
    double whole[MAX_GROUP_EVENTS];

    for (size_t i = 0; i < stretch->event_group->count; i++)
        whole[i] = (double)stretch->reading->counts[i];

    double all = socket_weights_fetches_in(c->weights, stretch->event_group, whole);
    double own = socket_weights_fetches_in(c->weights, stretch->event_group, portion->counts);
    if (all <= 0)
        return;
    held->knows_fetches = true;
    held->share_of_fetches = fmin(own / all, 1);
}

/* The job's share of a counter that is for the whole of a domain. */
static double share_of_domain(const struct job_counts *c, struct job *job,
                              const struct cpu_weights *weights, enum domain domain, int cpu)
{
    const struct cpu_place *places = c->plan->machine->topology.places;
    int index = places[cpu].index[domain];
    double own = 0;

    FOR_EACH_HELD_CPU(held, job)
        if (held->is_held && places[held->cpu].index[domain] == index)
            own += weights->of_cpu[held->cpu] * share_of_cpu(c, held, weights);
    if (own < weights->of_domain[domain][index] * (1 - 1e-12))
        job->part.estimated |= 1U << domain;
    return own / weights->of_domain[domain][index];
}

static void book(const struct job_counts *c, struct job *job, struct holding *holding,
                 const struct event_group *event_group, const struct reading *stretch)
{
    int cpu = cpu_of(holding);
    bool is_divided = sharers_of(c, holding) > 1;
    struct tally *tally = tallies_of(c, holding, event_group);
    struct cpu_portion portion;

    if (is_divided) {
        struct held_cpu *held = find_cpu(job, cpu);
        const struct cpu_stretch whole = { cpu, c->holders[cpu], event_group, stretch };

        shared_cpu_divide(c->shared, &whole, job, held, &portion);
        note_fetches(c, held, &whole, &portion);
        held->share_of_work = portion.share_of_time;
        held->share_of_holders = portion.share_of_holders;
        c->has_shares[cpu] = true;
        job->part.estimated |= (unsigned)portion.is_estimate << DOMAIN_THREAD;
    }
    for (size_t i = 0; i < event_group->count; i++, tally++) {
        enum domain domain = event_group->counters[i]->domain;
        double share = domain == DOMAIN_THREAD
                           ? 1
                           : share_of_domain(c, job, socket_weights_for(c->weights, event_group, i),
                                             domain, cpu);

        tally->count += is_divided && domain == DOMAIN_THREAD ? portion.counts[i]
                                                              : share * (double)stretch->counts[i];
        tally->counted_seconds += stretch->counted_seconds;
        tally->share_seconds +=
            stretch->counted_seconds * (domain == DOMAIN_THREAD ? 1.0 / c->holders[cpu] : share);
    }
}

static void book_units(const struct job_counts *c, struct job *job, bool of_threads)
{
    FOR_EACH_HOLDING(holding, job) {
        const struct counting_unit *unit = holding->unit;

        if (!holding->is_held || (unit->pmu_set->domain == DOMAIN_THREAD) != of_threads ||
            !cpuset_has(&unit->chosen, holding->pmu_instance))
            continue;
        VECTOR_FOR_EACH(event_group, &unit->event_groups) {
            const struct reading *stretch =
                stretches_at(&c->stretches, *event_group, holding->pmu_instance);

            if (stretch)
                book(c, job, holding, *event_group, stretch);
        }
    }
}

static void choose_pmu_instances(const struct job_counts *c, const struct cpuset *cpus)
{
    VECTOR_FOR_EACH(unit, &c->units)
        (*unit)->chosen = pmu_set_instances_of((*unit)->pmu_set, cpus);
}

/* A CPU's own counters come first, since they tell who did a shared CPU's work. */
void job_counts_settle(struct job_counts *c, struct job *jobs, const struct cpuset *cpus)
{
    stretches_refresh(&c->stretches);
    if (jobs && c->weighs_work)
        socket_weights_update(c->weights, &c->stretches.latest);
    choose_pmu_instances(c, cpus);
    shared_cpus_end_stretch(c->shared, jobs, cpus);
    for (struct job *job = jobs; job; job = job->next) {
        book_units(c, job, true);
        book_units(c, job, false);
    }
    VECTOR_FOR_EACH(unit, &c->units)
        CPUSET_FOR_EACH(pmu_instance, &(*unit)->chosen)
            VECTOR_FOR_EACH(event_group, &(*unit)->event_groups)
                stretches_cut(&c->stretches, *event_group, pmu_instance);
    shared_cpus_begin_stretch(c->shared, jobs, cpus);
}

/* Fills the units' scratch, at the PMU instances that the job has a holding of. */
static void index_holdings(const struct job *job)
{
    FOR_EACH_HOLDING(holding, job)
        holding->unit->holdings[holding->pmu_instance] = holding;
}

/* After a new plan, the counts must stand for the time that the job has had already. */
static bool add_holdings(const struct job_counts *c, struct job *job, double seconds)
{
    VECTOR_FOR_EACH(unit, &c->units)
        CPUSET_FOR_EACH(pmu_instance, &(*unit)->chosen)
            (*unit)->holdings[pmu_instance] = NULL;
    index_holdings(job);
    VECTOR_FOR_EACH(item, &c->units) {
        struct counting_unit *unit = *item;

        CPUSET_FOR_EACH(pmu_instance, &unit->chosen) {
            if (unit->holdings[pmu_instance])
                continue;

            struct holding *new = malloc(sizeof *new + unit->tally_count * sizeof *new->tallies);
            if (!new)
                return false;
            *new =
                (struct holding){ job->part.holdings, unit, pmu_instance, false, seconds, seconds };
            for (size_t i = 0; i < unit->tally_count; i++)
                new->tallies[i] = (struct tally){ .last_rate = NAN };
            job->part.holdings = new;
        }
    }
    return true;
}

static bool add_cpus(struct job *job, struct cpuset all, double seconds)
{
    FOR_EACH_HELD_CPU(held, job)
        cpuset_add(&all, held->cpu);

    size_t count = (size_t)cpuset_count(&all);
    if (count == job->part.cpu_count)
        return true;

    struct held_cpu *cpus = calloc(count, sizeof *cpus), *next = cpus;
    if (!cpus)
        return false;
    CPUSET_FOR_EACH(cpu, &all) {
        const struct held_cpu *old = find_cpu(job, cpu);

        *next++ = old ? *old : (struct held_cpu){ cpu, false, seconds, seconds };
    }
    free(job->part.cpus);
    job->part.cpus = cpus;
    job->part.cpu_count = count;
    return true;
}

void job_counts_hold(struct job_counts *c, struct job *job, const struct cpuset *cpus)
{
    double seconds = job->part.cpu_count ? 0 : job->part.held_seconds;

    choose_pmu_instances(c, cpus);

    bool fits = add_holdings(c, job, seconds) && add_cpus(job, *cpus, seconds);
    job->held = fits ? *cpus : (struct cpuset){ 0 };
    job->part.is_doubtful |= !fits;
    FOR_EACH_HOLDING(holding, job)
        holding->is_held = fits && cpuset_has(&holding->unit->chosen, holding->pmu_instance);
    FOR_EACH_HELD_CPU(held, job) {
        c->has_shares[held->cpu] &= cpuset_has(&job->held, held->cpu) == held->is_held;
        c->holders[held->cpu] += cpuset_has(&job->held, held->cpu) - held->is_held;
        held->is_held = cpuset_has(&job->held, held->cpu);
    }
}

/* Whether the counter works, so that it can only have missed its turn. */
static bool is_sound(const struct job_counts *c, const struct holding *holding,
                     struct source source)
{
    const struct reading *reading = counts_at(c->node, source.event_group, holding->pmu_instance);

    return reading->state == STATE_MEASURING && !reading_withholds(reading, source.position);
}

static double fair_turn(const struct job_counts *c, const struct holding *holding)
{
    return holding->seconds / c->plan->slice_count;
}

bool job_counts_await_turn(const struct job_counts *c, const struct job *job)
{
    FOR_EACH_HOLDING(holding, job)
        VECTOR_FOR_EACH(event_group, &holding->unit->event_groups) {
            const struct tally *first = tallies_of(c, holding, *event_group);

            if (holding->is_held && isnan(first->last_rate) &&
                !count_is_sample(first->counted_seconds, fair_turn(c, holding)) &&
                is_sound(c, holding, (struct source){ *event_group }))
                return true;
        }
    return false;
}

/* A part that ends before a counter's turn has come goes on at the rate of the part before. */
static void make_up_for_turn(const struct job_counts *c, struct holding *holding,
                             const struct term *term, struct tally *sum)
{
    double missing = fair_turn(c, holding) - sum->counted_seconds;

    VECTOR_FOR_EACH(source, &term->sources) {
        const struct tally *tally = &tallies_of(c, holding, source->event_group)[source->position];

        if (isnan(tally->last_rate) || !is_sound(c, holding, *source))
            continue;
        sum->count += (double)tally->last_rate * missing;
        sum->counted_seconds += missing;
        sum->share_seconds += (double)tally->last_share * missing;
        return;
    }
}

/* The session's audit has seen all that the job has counted in this rotation. */
static void read_term(const struct job_counts *c, const struct term *term, int pmu_instance,
                      struct operand *operand)
{
    struct holding *holding = NULL;
    struct tally sum = { 0 };

    VECTOR_FOR_EACH(source, &term->sources) {
        holding = c->places[source->event_group->index].unit->holdings[pmu_instance];

        const struct tally *tally = &tallies_of(c, holding, source->event_group)[source->position];
        const struct reading *reading = counts_at(c->node, source->event_group, pmu_instance);
        if (reading_withholds(reading, source->position) ||
            (reading->has_gap && !count_is_sample(tally->counted_seconds, fair_turn(c, holding))))
            continue;
        sum.count += tally->count;
        sum.counted_seconds += tally->counted_seconds;
        sum.share_seconds += tally->share_seconds;
    }
    if (holding && !count_is_sample(sum.counted_seconds, fair_turn(c, holding)))
        make_up_for_turn(c, holding, term, &sum);
    if (!holding || sum.counted_seconds <= 0) {
        operand_add(operand, (struct event_count){ NAN, 1 });
        return;
    }

    /* A CPU's count is scaled by the job's share of the time, which a neighbour may have changed
     * between two turns. The instances are such that a mean stays a mean. */
    bool is_own = term->counter->domain == DOMAIN_THREAD;
    const struct event_count count = { sum.count * term->counter->encoding.scale,
                                       is_own ? sum.share_seconds : sum.counted_seconds };
    operand->value.sum +=
        count_scale(count, is_own ? holding->allocated_seconds : holding->seconds);
    operand->value.instances += (is_own ? 1 : sum.share_seconds / sum.counted_seconds) *
                                holding->seconds / operand->seconds;
}

static void read_job(const struct contexts *contexts, int cpu, struct operand *operand)
{
    for (size_t i = 0; operand->terms && i < operand->input->counters.count; i++) {
        int pmu_instance = operand->terms[i].counter->pmu_set->pmu_instance_of[cpu];

        if (pmu_instance >= 0)
            read_term((const struct job_counts *)contexts, &operand->terms[i], pmu_instance,
                      operand);
    }
}

const struct contexts *job_counts_contexts(struct job_counts *c, const struct job *job)
{
    index_holdings(job);
    return &c->contexts;
}

static void clear_tallies(const struct job_counts *c, struct holding *holding, bool is_doubtful)
{
    VECTOR_FOR_EACH(event_group, &holding->unit->event_groups)
        for (size_t i = 0; i < (*event_group)->count; i++) {
            struct tally *tally = &tallies_of(c, holding, *event_group)[i];
            double seconds = tally->counted_seconds;

            if (is_doubtful || !is_sound(c, holding, (struct source){ *event_group, i })) {
                tally->last_rate = NAN;
            } else if (seconds > 0 && count_is_sample(seconds, fair_turn(c, holding))) {
                tally->last_rate = (float)(tally->count / seconds);
                tally->last_share = (float)(tally->share_seconds / seconds);
            }
            tally->count = tally->counted_seconds = tally->share_seconds = 0;
        }
    holding->seconds = holding->allocated_seconds = 0;
}

void job_counts_turn_page(const struct job_counts *c, struct job *job)
{
    struct job_part next = { .cpus = job->part.cpus };

    for (struct holding *holding; (holding = job->part.holdings);) {
        job->part.holdings = holding->next;
        if (!holding->is_held) {
            free(holding);
            continue;
        }
        clear_tallies(c, holding, job->part.is_doubtful);
        holding->next = next.holdings;
        next.holdings = holding;
    }
    FOR_EACH_HELD_CPU(held, job)
        if (held->is_held)
            next.cpus[next.cpu_count++] =
                (struct held_cpu){ held->cpu, true, .share_of_work = held->share_of_work,
                                   .share_of_holders = held->share_of_holders };
    job->part = next;
    if (!next.cpu_count)
        job_counts_forget(job);
}

void job_counts_forget(struct job *job)
{
    for (struct holding *holding; (holding = job->part.holdings); free(holding))
        job->part.holdings = holding->next;
    free(job->part.cpus);
    job->part.cpus = NULL;
    job->part.cpu_count = 0;
    job->held = (struct cpuset){ 0 };
}
