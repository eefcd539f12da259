#include "groups/audit.h"

#include "groups/status.h"

#include <math.h>
#include <string.h>

enum {
    TOP_SHARES = 4,
    /* The reference clock advances in steps of about a hundred cycles. */
    FEW_INSTRUCTIONS = 10 * 1000,
    /* Shares have 8 bits. Of few slots they may be anything but all 0. */
    FEW_SLOTS = 1000,
    MANY_SLOTS = 1000 * 1000,
    /* A third of a second of one core. */
    BUSY_INSTRUCTIONS = 1000 * 1000 * 1000,
};

static const double share_tolerance = 0.1;
/* Energy counters advance about once in a millisecond. */
static const double energy_step_seconds = 0.004;
/* For less time than this, even busy cores may stay within their caches. */
static const double cached_seconds = 0.5;

#define FOR_EACH_POSITION(i, set)                                                                  \
    for (uint32_t left_##i = (set), i;                                                             \
         left_##i && ((i) = (uint32_t)__builtin_ctz(left_##i), true); left_##i &= left_##i - 1)

/* Finds none where the kernel does not tell. */
static void find_memoryless(struct machine *machine, struct cpuset *cpus)
{
    const struct topology *topology;
    struct cpuset nodes, sockets = { 0 };
    struct error unused;

    if (host_read_cpuset(machine->host, &nodes, "/sys/devices/system/node/has_memory") ||
        machine_topology(machine, &topology, &unused))
        return;
    CPUSET_FOR_EACH(cpu, &topology->cpus)
        if (cpuset_has(&nodes, topology->places[cpu].node_id))
            cpuset_add(&sockets, topology->places[cpu].index[DOMAIN_SOCKET]);
    CPUSET_FOR_EACH(cpu, &topology->cpus)
        if (!cpuset_has(&sockets, topology->places[cpu].index[DOMAIN_SOCKET]))
            cpuset_add(cpus, cpu);
}

void audit_prepare(struct plan *plan)
{
    bool has_traffic = false;

    VECTOR_FOR_EACH(item, &plan->bundles) {
        struct bundle *bundle = *item;
        const struct description *description = plan_description(plan, bundle->unit);

        for (size_t i = 0; bundle->unit->pmu->kind != PMU_SOFTWARE && i < bundle->count; i++) {
            const struct expectation *law =
                expectations_find(&description->laws, bundle->counters[i]->name);

            if (law)
                bundle->bound_by[law->kind] |= 1U << i;
        }
        has_traffic |= bundle->bound_by[LAW_TRAFFIC] != 0;
    }
    if (has_traffic)
        find_memoryless(plan->machine, &plan->memoryless);
}

static uint32_t zeros_among(uint32_t set, const uint64_t *counts)
{
    uint32_t zeros = 0;

    FOR_EACH_POSITION(i, set)
        zeros |= (uint32_t)!counts[i] << i;
    return zeros;
}

static double sum_of(uint32_t set, const uint64_t *counts)
{
    double sum = 0;

    FOR_EACH_POSITION(i, set)
        sum += (double)counts[i];
    return sum;
}

/* A clock of user mode rightly stands still while only the kernel works. */
static uint32_t stopped_core_clocks(const struct bundle *bundle, const uint64_t *counts)
{
    uint32_t stopped = 0;

    FOR_EACH_POSITION(clock, zeros_among(bundle->bound_by[LAW_CORE_CLOCK], counts))
        FOR_EACH_POSITION(work, bundle->bound_by[LAW_INSTRUCTIONS])
            if (counts[work] > FEW_INSTRUCTIONS &&
                (bundle->counters[clock]->kernel == KERNEL_ALWAYS ||
                 bundle->counters[work]->kernel == KERNEL_ON_REQUEST))
                stopped |= 1U << clock;
    return stopped;
}

/* The slots lead the bundle. The finer shares come from the same register, and fall with these. */
static uint32_t false_shares(const struct bundle *bundle, const uint64_t *counts)
{
    uint32_t led = 0;

    if (__builtin_popcount(bundle->bound_by[LAW_SHARES]) != TOP_SHARES || counts[0] < FEW_SLOTS)
        return 0;

    double sum = sum_of(bundle->bound_by[LAW_SHARES], counts) / (double)counts[0];
    if (counts[0] < MANY_SLOTS ? sum > 0 : fabs(sum - 1) <= share_tolerance)
        return 0;
    for (size_t i = 0; i < bundle->count; i++)
        led |= (uint32_t)(bundle->counters[i]->leader == bundle->counters[0]) << i;
    return led;
}

/* Even an idle socket draws power, and it is awake when its counters are read. */
uint32_t audit_bundle(const struct bundle *bundle, const uint64_t *counts)
{
    const uint32_t *bound = bundle->bound_by;

    return zeros_among(bound[LAW_UNCORE_CLOCK] | bound[LAW_ENERGY] | bound[LAW_SIDE_ENERGY],
                       counts) |
           stopped_core_clocks(bundle, counts) | false_shares(bundle, counts);
}

/* True if the kernel has a PMU like the unit's, as uncore_imc_1 is like uncore_imc_0, that is not
 * the unit's own on another socket. */
static bool has_siblings(const struct machine *machine, const struct unit *unit)
{
    static const char digits[] = "0123456789";
    const char *own = unit->pmu->name;
    size_t stem = strlen(own), alike = 0, own_pmus = 1;

    while (stem && strchr(digits, own[stem - 1]))
        stem--;
    VECTOR_FOR_EACH(name, &machine->pmus.names)
        alike += !strncmp(*name, own, stem) && !(*name)[stem + strspn(*name + stem, digits)];
    VECTOR_FOR_EACH(site, &unit->sites)
        own_pmus += site->pmu != unit->pmu;
    return alike > own_pmus;
}

enum traffic audit_traffic(const struct plan *plan, int cpu, counts_reader *read,
                           const void *context)
{
    const struct unit *unit = NULL;
    int units = 0, counters = 0;

    if (cpuset_has(&plan->memoryless, cpu))
        return TRAFFIC_UNTOLD;
    VECTOR_FOR_EACH(item, &plan->bundles) {
        const struct bundle *bundle = *item;
        uint32_t traffic = bundle->bound_by[LAW_TRAFFIC];
        const uint64_t *counts =
            traffic && bundle->unit->site_of[cpu] >= 0 ? read(context, bundle, cpu) : NULL;

        if (!counts)
            continue;
        if (sum_of(traffic, counts) > 0)
            return TRAFFIC_SEEN;
        units += bundle->unit != unit;
        counters += __builtin_popcount(traffic);
        unit = bundle->unit;
    }
    return units > 1 || (counters > 1 && !has_siblings(plan->machine, unit)) ? TRAFFIC_NONE
                                                                             : TRAFFIC_UNTOLD;
}

static const uint64_t *read_tally(const void *counts, const struct bundle *bundle, int cpu)
{
    const struct tally *tally = counts_at(counts, bundle, bundle->unit->site_of[cpu]);

    return tally->counted_seconds > 0 ? tally->counts : NULL;
}

/* Of the CPUs that share one of the unit's sites, as far as they were counted. */
static double instructions_beside(const struct counts *counts, const struct unit *unit, int site)
{
    double sum = 0;

    VECTOR_FOR_EACH(bundle, &counts->plan->bundles) {
        const struct unit *cores = (*bundle)->unit;
        uint32_t instructions = (*bundle)->bound_by[LAW_INSTRUCTIONS];

        for (int i = 0; instructions && i < (int)cores->sites.count; i++)
            if (unit->site_of[cores->sites.items[i].cpu] == site)
                sum += sum_of(instructions, counts_at(counts, *bundle, i)->counts);
    }
    return sum;
}

/* Channels that have shown traffic are believed when they show none, unless their cores are busy.
 * Those that never have are not. */
static uint32_t false_traffic(struct counts *counts, const struct bundle *bundle, int site)
{
    struct tally *tally = &counts->tallies[bundle->index][site];
    enum traffic traffic =
        audit_traffic(counts->plan, bundle->unit->sites.items[site].cpu, read_tally, counts);

    if (traffic == TRAFFIC_UNTOLD)
        return 0;
    if (traffic == TRAFFIC_SEEN)
        tally->is_trusted = true;
    else if (tally->counted_seconds >= cached_seconds &&
             instructions_beside(counts, bundle->unit, site) >= BUSY_INSTRUCTIONS)
        tally->is_trusted = false;
    return tally->is_trusted ? 0 : bundle->bound_by[LAW_TRAFFIC];
}

const struct error *audit_counts(struct counts *counts)
{
    const struct error *failure = NULL;

    VECTOR_FOR_EACH(item, &counts->plan->bundles) {
        const struct bundle *bundle = *item;

        for (int site = 0; site < (int)bundle->unit->sites.count; site++) {
            struct tally *tally = &counts->tallies[bundle->index][site];

            tally->withheld = 0;
            if (tally->counted_seconds <= 0)
                continue;
            tally->withheld = audit_bundle(bundle, tally->counts);
            if (bundle->bound_by[LAW_TRAFFIC])
                tally->withheld |= false_traffic(counts, bundle, site);
            FOR_EACH_POSITION(i, tally->withheld) {
                const struct error *reason = audit_reason(bundle, i, tally->counted_seconds);

                failure = is_shown_not_to_count(reason) ? reason : failure;
            }
        }
    }
    return failure;
}

#define REMEDY "check the settings of the firmware or the hypervisor, or leave the group out"

/* EBADMSG makes a group fail. ENOTSUP costs only the metric, and raises no alarm. */
const struct error *audit_reason(const struct bundle *bundle, size_t position, double seconds)
{
    static const struct error too_short = {
        ENOTSUP, "the time was too short for the energy counter to advance",
        "measure for some milliseconds at least"
    };
    static const struct error reasons[LAW_COUNT] = {
        [LAW_CORE_CLOCK] = { EBADMSG, "the core's clock counts 0 while instructions retire",
                             REMEDY },
        [LAW_SHARES] = { EBADMSG, "the top-down shares do not add up to 1", REMEDY },
        [LAW_UNCORE_CLOCK] = { EBADMSG, "the uncore's clock counts 0", REMEDY },
        [LAW_ENERGY] = { EBADMSG, "the energy counter opens, but does not advance", REMEDY },
        [LAW_SIDE_ENERGY] = { ENOTSUP, "this machine leaves that energy counter at 0" },
        [LAW_TRAFFIC] = { EBADMSG, "the counters run, but see no memory traffic at all", REMEDY },
    };
    enum law law = LAW_SHARES; /* the finer shares have none of their own */

    for (enum law each = 0; each < LAW_COUNT; each++)
        if (bundle->bound_by[each] >> position & 1)
            law = each;
    if ((law == LAW_ENERGY || law == LAW_SIDE_ENERGY) && seconds < energy_step_seconds)
        return &too_short;
    return &reasons[law];
}
