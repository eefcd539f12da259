#include "groups/machine/pmu_set.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_INSTANCES = 1024 };

struct pmu_list {
    struct pmu **items;
    size_t count, capacity;
};

static bool sites_share_domain(const struct unit *unit, const struct topology *topology,
                               enum domain domain)
{
    struct cpuset taken = { 0 };

    VECTOR_FOR_EACH(site, &unit->sites) {
        int index = topology->places[site->cpu].index[domain];
        if (cpuset_has(&taken, index))
            return true;
        cpuset_add(&taken, index);
    }
    return false;
}

/* A description's scope is the PMU's, and so holds however the PMU is named in an event. */
static enum domain described_scope(const struct machine *m, const struct pmu *pmu)
{
    VECTOR_FOR_EACH(family, &m->description->families)
        if (family->scope != DOMAIN_THREAD && unit_instance_number(family->pmus, pmu->name) >= 0)
            return family->scope;
    return DOMAIN_THREAD;
}

/* Sysfs names only one CPU for each shared instance. The instance serves the widest domain around
 * that CPU that holds no second instance. */
static void infer_domain(struct unit *unit, const struct topology *topology)
{
    unit->domain = DOMAIN_SOCKET;
    while (unit->domain > DOMAIN_CORE && sites_share_domain(unit, topology, unit->domain))
        unit->domain--;
}

/* Sites in one domain are the same counter, listed several times. The first stands for them. */
static void drop_mirrored_sites(struct unit *unit, const struct topology *topology)
{
    struct cpuset taken = { 0 };
    size_t kept = 0;

    VECTOR_FOR_EACH(site, &unit->sites) {
        int index = topology->places[site->cpu].index[unit->domain];

        if (!cpuset_has(&taken, index))
            unit->sites.items[kept++] = *site;
        cpuset_add(&taken, index);
    }
    unit->sites.count = kept;
}

static int spread_shared_sites(struct machine *m, struct unit *unit, struct error *err)
{
    const struct topology *topology;
    int rc = machine_topology(m, &topology, err);

    if (rc)
        return rc;
    unit->domain = described_scope(m, unit->pmu);
    if (unit->domain == DOMAIN_THREAD)
        infer_domain(unit, topology);
    else
        drop_mirrored_sites(unit, topology);
    for (size_t i = 0; i < unit->sites.count; i++) {
        int index = topology->places[unit->sites.items[i].cpu].index[unit->domain];

        CPUSET_FOR_EACH(cpu, &m->cpus)
            if (topology->places[cpu].index[unit->domain] == index)
                unit->site_of[cpu] = (int)i;
    }
    return 0;
}

static bool add_sites(struct machine *m, struct unit *unit, const struct pmu *pmu)
{
    bool everywhere = pmu->kind != PMU_SHARED && !cpuset_count(&pmu->cpus);

    CPUSET_FOR_EACH(cpu, &m->cpus) {
        if (!everywhere && !cpuset_has(&pmu->cpus, cpu))
            continue;
        unit->site_of[cpu] = (int)unit->sites.count;
        if (!VECTOR_ADD(&m->arena, &unit->sites, (struct site){ pmu, cpu }))
            return false;
    }
    return true;
}

/* A unit is known by its first PMU and by whether it has more. */
static int unit_of_pmus(struct machine *m, struct pmu *const *pmus, size_t count,
                        const struct unit **out, struct error *err)
{
    const char *name = count == 1 ? pmus[0]->name : arena_printf(&m->arena, "%s+", pmus[0]->name);

    if (name && (*out = map_get(&m->units, name)))
        return 0;

    struct unit *unit = ARENA_NEW(&m->arena, struct unit);
    int *site_of = arena_array(&m->arena, (size_t)m->cpu_limit, sizeof *site_of);
    if (!name || !unit || !site_of)
        return error_no_memory(err);
    *unit = (struct unit){ name, pmus[0], DOMAIN_THREAD, .site_of = site_of };
    memset(site_of, -1, (size_t)m->cpu_limit * sizeof *site_of);
    for (size_t i = 0; i < count; i++)
        if (!add_sites(m, unit, pmus[i]))
            return error_no_memory(err);

    int rc = unit->pmu->kind == PMU_SHARED ? spread_shared_sites(m, unit, err) : 0;
    if (!rc && !map_put(&m->units, &m->arena, name, unit))
        return error_no_memory(err);
    *out = unit;
    return rc;
}

int unit_of_pmu(struct machine *machine, struct pmu *pmu, const struct unit **unit,
                struct error *err)
{
    return unit_of_pmus(machine, &pmu, 1, unit, err);
}

int unit_instance_number(const char *patterns, const char *name)
{
    for (const char *pattern = patterns;; pattern++) {
        size_t fixed = strcspn(pattern, "#|");

        if (!strncmp(pattern, name, fixed)) {
            if (pattern[fixed] != '#' && !name[fixed])
                return 0;
            if (pattern[fixed] == '#' && text_is_digits(name + fixed) && strlen(name + fixed) < 4)
                return atoi(name + fixed);
        }
        if (!(pattern = strchr(pattern, '|')))
            return -1;
    }
}

/* How many of the earlier PMUs belong to the same socket. */
static int rank_in_socket(struct machine *m, const struct pmu *pmu, int *taken, struct error *err)
{
    const struct topology *topology;
    int rc = machine_topology(m, &topology, err), cpu = cpuset_next(&pmu->cpus, 0);

    if (rc)
        return rc;
    return cpuset_has(&m->cpus, cpu) ? taken[topology->places[cpu].index[DOMAIN_SOCKET]]++
                                     : MAX_INSTANCES;
}

/* Sorts the family's PMUs by instance number, and returns one more than the highest. */
static int gather_instances(struct machine *m, const struct counter_family *family,
                            struct arena *scratch, struct pmu_list *instances, struct error *err)
{
    int *taken = arena_array(scratch, (size_t)m->cpu_limit, sizeof *taken), limit = 0;

    if (!taken)
        return error_no_memory(err);
    VECTOR_FOR_EACH(name, &m->pmus.names) {
        int number = unit_instance_number(family->pmus, *name);
        struct pmu *pmu;

        if (number < 0)
            continue;

        int rc = pmus_get(&m->pmus, *name, &pmu, err);
        if (rc || (family->per_socket && (number = rank_in_socket(m, pmu, taken, err)) < 0))
            return rc ? rc : number;
        if (number >= MAX_INSTANCES)
            continue;
        if (!VECTOR_ADD(scratch, &instances[number], pmu))
            return error_no_memory(err);
        limit = number >= limit ? number + 1 : limit;
    }
    return limit;
}

static int explain_no_pmu(const struct machine *m, const struct counter_family *family,
                          struct error *err)
{
    if (!strcmp(family->pmus, "none"))
        return error_set(err, ENOTSUP, "the kernel's perf interface has no %s", family->title);
    if (!machine_has_core_pmu(m) || !strcmp(family->pmus, "core"))
        return machine_explain_no_pmu(err);
    error_record(err, ENOTSUP, "the kernel has no PMU %s (%s)", family->pmus, family->title);
    return error_remedy(err, "load its driver, or use a kernel that knows this CPU");
}

static bool is_spare(const struct counter_family *family, int number)
{
    return number < 64 && family->spares >> number & 1;
}

static int add_unit(struct machine *m, const struct pmu_list *pmus, struct units *units,
                    struct error *err)
{
    const struct unit *unit = NULL;
    int rc = pmus->count ? unit_of_pmus(m, pmus->items, pmus->count, &unit, err) : 0;

    return rc || VECTOR_ADD(&m->arena, units, unit) ? rc : error_no_memory(err);
}

/* Without the firmware's word, the kernel gives every instance to the first socket. */
static int require_every_socket(const struct machine *m, const struct counter_family *family,
                                const struct unit *first, struct error *err)
{
    CPUSET_FOR_EACH(cpu, &m->cpus)
        if (first->site_of[cpu] < 0)
            return error_set(err, ENXIO,
                             "the firmware does not say which socket each PMU %s (%s) serves",
                             family->pmus, family->title);
    return 0;
}

static int units_by_name(struct machine *m, const struct counter_family *family,
                         struct units *units, struct error *err)
{
    struct arena scratch = { 0 };
    struct pmu_list *instances = arena_array(&scratch, MAX_INSTANCES, sizeof *instances);

    if (!instances)
        return error_no_memory(err);

    int limit = gather_instances(m, family, &scratch, instances, err);
    int rc = limit > 0 ? 0 : limit < 0 ? limit : explain_no_pmu(m, family, err);

    for (int i = 0; !rc && i < limit; i++)
        if (!is_spare(family, i))
            rc = add_unit(m, &instances[i], units, err);
    for (int i = 0; !rc && i < limit; i++)
        if (is_spare(family, i)) {
            rc = add_unit(m, &instances[i], units, err);
            units->spares++;
        }
    if (!rc && family->in_every_socket)
        rc = require_every_socket(m, family, units->items[0], err);
    arena_free(&scratch);
    return rc;
}

int units_of_family(struct machine *machine, const struct core_type *type,
                    const struct counter_family *family, struct units *units, struct error *err)
{
    struct pmu *pmu = type->pmu;
    const struct unit *unit = NULL;
    int rc = 0;

    *units = (struct units){ 0 };
    if (!strcmp(family->pmus, "software"))
        rc = pmus_get(&machine->pmus, "software", &pmu, err);
    else if (strcmp(family->pmus, "core") != 0)
        return units_by_name(machine, family, units, err);
    else if (!pmu)
        return explain_no_pmu(machine, family, err);
    if (!rc)
        rc = unit_of_pmu(machine, pmu, &unit, err);
    if (!rc && !VECTOR_ADD(&machine->arena, units, unit))
        rc = error_no_memory(err);
    return rc;
}
