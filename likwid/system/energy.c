#include "likwid/system/energy.h"

#include "collectors/perf/kernel_group.h"
#include "common/c_locale.h"
#include "groups/machine/pmu_set.h"
#include "likwid/host.h"
#include "likwid/system/node.h"

static const char *const type_names[] = { "PKG", "PP0", "PP1", "DRAM", "PLATFORM" };

/* In order of preference. */
static const struct source {
    PowerType type;
    const char *pmu, *alias;
} sources[] = {
    { PKG, "power", "energy-pkg" },        { PKG, POWERCAP_PMU, "energy-pkg" },
    { PP0, "power", "energy-cores" },      { PP0, "power_core", "energy-core" },
    { PP0, POWERCAP_PMU, "energy-cores" }, { PP1, "power", "energy-gpu" },
    { PP1, POWERCAP_PMU, "energy-gpu" },   { DRAM, "power", "energy-ram" },
    { DRAM, POWERCAP_PMU, "energy-ram" },  { PLATFORM, "power", "energy-psys" },
};

struct meter {
    int cpu;
    PowerType type;
    struct kernel_group group;
    double steps_per_count;
    uint64_t counts, gaps, steps_at_gap;
};

static struct arena arena;
static VECTOR(struct meter) meters;

static int explain(const struct source *source, int errnum, struct error *err)
{
    if (!strcmp(source->pmu, POWERCAP_PMU))
        return powercap_explain(errnum, err);
    error_record(err, errnum, "cannot count %s/%s: %s", source->pmu, source->alias,
                 strerror(errnum));
    if (errnum == EACCES)
        error_remedy(err, "grant CAP_PERFMON, or set kernel.perf_event_paranoid to 0");
    return error_negative(errnum);
}

/* Only on Intel is powercap's core zone all of the cores. On AMD it is one core of the package. */
static bool serves(const struct source *source, PowerType type, const struct machine *machine)
{
    return source->type == type && (type != PP0 || strcmp(source->pmu, POWERCAP_PMU) != 0 ||
                                    !strcmp(machine->identity.vendor, "GenuineIntel"));
}

/* -ENOENT if the kernel lacks the source. */
static int open_source(struct meter *meter, const struct source *source, struct machine *machine,
                       struct error *err)
{
    struct encoding encoding = { .scale = 1 };
    const struct pmu_set *pmu_set;
    struct pmu *pmu;
    int rc = pmus_get(&machine->pmus, source->pmu, &pmu, err);

    if (!rc)
        rc = pmu_encode(pmu, source->alias, &encoding, err);
    if (!rc)
        rc = pmu_set_of_pmu(machine, pmu, &pmu_set, err);
    if (rc || pmu_set->pmu_instance_of[meter->cpu] < 0)
        return rc ? rc : -ENOENT;

    const struct kernel_event event = { pmu->type, { encoding.config[0] } };
    const struct kernel_target target = {
        EVERY_TASK, pmu_set->pmu_instances.items[pmu_set->pmu_instance_of[meter->cpu]].cpu
    };
    meter->steps_per_count = encoding.scale / JOULES_PER_STEP;
    rc = kernel_group_open(&meter->group, library_os(), &event, 1, &target);
    if (!rc && (rc = kernel_group_switch(&meter->group, library_os(), true)))
        kernel_group_close(&meter->group, library_os());
    return rc ? explain(source, -rc, err) : 0;
}

/* Of several refusals, it reports the first. */
static int open_meter(struct meter *meter, struct error *err)
{
    const struct node *node = node_get();
    struct error refusal = { 0 };

    if (!node)
        return error_set(err, errno, "the node is unknown");
    if (!cpuset_has(&node->machine->cpus, meter->cpu))
        return error_set(err, EINVAL, "CPU %d does not exist, or is offline", meter->cpu);
    for (const struct source *source = sources; source < sources + COUNT_OF(sources); source++) {
        int rc = serves(source, meter->type, node->machine)
                     ? open_source(meter, source, node->machine, err)
                     : -ENOENT;

        if (!rc)
            return 0;
        if (rc != -ENOENT && !refusal.code)
            refusal = *err;
    }
    if (!refusal.code)
        return error_set(err, ENOTSUP, "the kernel has no energy counter for %s",
                         type_names[meter->type]);
    *err = refusal;
    return error_negative(err->code);
}

static struct meter *find_meter(int cpu, PowerType type, struct error *err)
{
    struct meter meter = { cpu, type };

    VECTOR_FOR_EACH(known, &meters)
        if (known->cpu == cpu && known->type == type)
            return known;
    if (open_meter(&meter, err))
        return NULL;
    if (VECTOR_ADD(&arena, &meters, meter))
        return &meters.items[meters.count - 1];
    kernel_group_close(&meter.group, library_os());
    error_record(err, ENOMEM, "out of memory");
    return NULL;
}

int energy_read(int cpu, PowerType type, struct energy_reading *reading, struct error *err)
{
    USE_C_LOCALE;
    struct kernel_delta delta;

    if ((unsigned)type >= NUM_POWER_DOMAINS)
        return error_set(err, EINVAL, "%d is no PowerType", (int)type);

    struct meter *meter = find_meter(cpu, type, err);
    if (!meter)
        return error_negative(err->code);

    int rc = kernel_group_read(&meter->group, library_os(), &delta);
    if (rc && rc != -ERANGE)
        return error_set(err, -rc, "cannot read the energy of %s: %s", type_names[type],
                         strerror(-rc));
    /* A gap adds one step, which tells the readings before it from those after it. */
    meter->gaps += rc != 0;
    meter->counts += rc ? 0 : delta.counts[0];
    reading->steps = (uint64_t)((double)meter->counts * meter->steps_per_count) + meter->gaps;
    if (rc)
        meter->steps_at_gap = reading->steps;
    reading->unbroken_steps = reading->steps - meter->steps_at_gap;
    return 0;
}

void energy_close_all(void)
{
    VECTOR_FOR_EACH(meter, &meters)
        kernel_group_close(&meter->group, library_os());
    arena_free(&arena);
    memset(&meters, 0, sizeof meters);
}
