#include "groups/machine/pmu_set.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_INSTANCES = 1024 };

struct pmu_list {
    struct pmu **items;
    size_t count, capacity;
};

static bool pmu_instances_share_domain(const struct pmu_set *pmu_set,
                                       const struct topology *topology, enum domain domain)
{
    struct cpuset taken = { 0 };

    VECTOR_FOR_EACH(pmu_instance, &pmu_set->pmu_instances) {
        int index = topology->places[pmu_instance->cpu].index[domain];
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
        if (family->scope != DOMAIN_THREAD && pmu_number_in_pattern(family->pmus, pmu->name) >= 0)
            return family->scope;
    return DOMAIN_THREAD;
}

/* Sysfs names only one CPU for each shared instance. The instance serves the widest domain around
 * that CPU that holds no second instance. */
static enum domain infer_domain(const struct pmu_set *pmu_set, const struct topology *topology)
{
    enum domain domain = DOMAIN_SOCKET;

    while (domain > DOMAIN_CORE && pmu_instances_share_domain(pmu_set, topology, domain))
        domain--;
    return domain;
}

/* PMU instances in one described domain are the same counter, listed several times. The first
 * stands for them. */
static int spread_shared_pmu_instances(struct machine *m, struct pmu_set *pmu_set,
                                       struct error *err)
{
    const struct topology *topology;
    enum domain described = described_scope(m, pmu_set->pmu);
    struct cpuset served = { 0 };
    size_t kept = 0;
    int rc = machine_topology(m, &topology, err);

    if (rc)
        return rc;
    pmu_set->domain = described != DOMAIN_THREAD ? described : infer_domain(pmu_set, topology);
    VECTOR_FOR_EACH(pmu_instance, &pmu_set->pmu_instances) {
        int index = topology->places[pmu_instance->cpu].index[pmu_set->domain];

        if (described != DOMAIN_THREAD && cpuset_has(&served, index))
            continue;
        cpuset_add(&served, index);
        CPUSET_FOR_EACH(cpu, &m->cpus)
            if (topology->places[cpu].index[pmu_set->domain] == index)
                pmu_set->pmu_instance_of[cpu] = (int)kept;
        pmu_set->pmu_instances.items[kept++] = *pmu_instance;
    }
    pmu_set->pmu_instances.count = kept;
    return 0;
}

static bool add_pmu_instances(struct machine *m, struct pmu_set *pmu_set, const struct pmu *pmu)
{
    bool everywhere = pmu->kind != PMU_SHARED && !cpuset_count(&pmu->cpus);

    CPUSET_FOR_EACH(cpu, &m->cpus) {
        if (!everywhere && !cpuset_has(&pmu->cpus, cpu))
            continue;
        pmu_set->pmu_instance_of[cpu] = (int)pmu_set->pmu_instances.count;
        if (!VECTOR_ADD(&m->arena, &pmu_set->pmu_instances, (struct pmu_instance){ pmu, cpu }))
            return false;
    }
    return true;
}

/* A PMU set is known by its first PMU and by whether it has more. */
static int pmu_set_of_pmus(struct machine *m, struct pmu *const *pmus, size_t count,
                           const struct pmu_set **out, struct error *err)
{
    const char *name = count == 1 ? pmus[0]->name : arena_printf(&m->arena, "%s+", pmus[0]->name);

    if (name && (*out = map_get(&m->pmu_sets, name)))
        return 0;

    struct pmu_set *pmu_set = ARENA_NEW(&m->arena, struct pmu_set);
    int *pmu_instance_of = arena_array(&m->arena, (size_t)m->cpu_limit, sizeof *pmu_instance_of);
    if (!name || !pmu_set || !pmu_instance_of)
        return error_no_memory(err);
    *pmu_set = (struct pmu_set){ name, pmus[0], DOMAIN_THREAD, .pmu_instance_of = pmu_instance_of };
    memset(pmu_instance_of, -1, (size_t)m->cpu_limit * sizeof *pmu_instance_of);
    for (size_t i = 0; i < count; i++)
        if (!add_pmu_instances(m, pmu_set, pmus[i]))
            return error_no_memory(err);

    int rc = pmu_set->pmu->kind == PMU_SHARED ? spread_shared_pmu_instances(m, pmu_set, err) : 0;
    if (!rc && !map_put(&m->pmu_sets, &m->arena, name, pmu_set))
        return error_no_memory(err);
    *out = pmu_set;
    return rc;
}

int pmu_set_of_pmu(struct machine *machine, struct pmu *pmu, const struct pmu_set **pmu_set,
                   struct error *err)
{
    return pmu_set_of_pmus(machine, &pmu, 1, pmu_set, err);
}

int pmu_number_in_pattern(const char *patterns, const char *name)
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
        int number = pmu_number_in_pattern(family->pmus, *name);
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
    return error_remedy(err, "load the PMU's driver, or use a kernel that knows this CPU");
}

static bool is_spare(const struct counter_family *family, int number)
{
    return number < 64 && family->spares >> number & 1;
}

static int add_pmu_set(struct machine *m, const struct pmu_list *pmus, struct pmu_sets *pmu_sets,
                       struct error *err)
{
    const struct pmu_set *pmu_set = NULL;
    int rc = pmus->count ? pmu_set_of_pmus(m, pmus->items, pmus->count, &pmu_set, err) : 0;

    return rc || VECTOR_ADD(&m->arena, pmu_sets, pmu_set) ? rc : error_no_memory(err);
}

/* Without the firmware's word, the kernel gives every instance to the first socket. */
static int require_every_socket(const struct machine *m, const struct counter_family *family,
                                const struct pmu_set *first, struct error *err)
{
    CPUSET_FOR_EACH(cpu, &m->cpus)
        if (first->pmu_instance_of[cpu] < 0)
            return error_set(err, ENXIO,
                             "the firmware does not say which socket each PMU %s (%s) serves",
                             family->pmus, family->title);
    return 0;
}

static int pmu_sets_by_name(struct machine *m, const struct counter_family *family,
                            struct pmu_sets *pmu_sets, struct error *err)
{
    struct arena scratch = { 0 };
    struct pmu_list *instances = arena_array(&scratch, MAX_INSTANCES, sizeof *instances);

    if (!instances)
        return error_no_memory(err);

    int limit = gather_instances(m, family, &scratch, instances, err);
    int rc = limit > 0 ? 0 : limit < 0 ? limit : explain_no_pmu(m, family, err);

    for (int i = 0; !rc && i < limit; i++)
        if (!is_spare(family, i))
            rc = add_pmu_set(m, &instances[i], pmu_sets, err);
    for (int i = 0; !rc && i < limit; i++)
        if (is_spare(family, i)) {
            rc = add_pmu_set(m, &instances[i], pmu_sets, err);
            pmu_sets->spares++;
        }
    if (!rc && family->in_every_socket)
        rc = require_every_socket(m, family, pmu_sets->items[0], err);
    arena_free(&scratch);
    return rc;
}

int pmu_sets_of_family(struct machine *machine, const struct core_type *type,
                       const struct counter_family *family, struct pmu_sets *pmu_sets,
                       struct error *err)
{
    struct pmu *pmu = type->pmu;
    int rc = 0;

    *pmu_sets = (struct pmu_sets){ 0 };
    if (!strcmp(family->pmus, "software"))
        rc = pmus_get(&machine->pmus, "software", &pmu, err);
    else if (strcmp(family->pmus, "core") != 0)
        return pmu_sets_by_name(machine, family, pmu_sets, err);
    else if (!pmu)
        return explain_no_pmu(machine, family, err);
    return rc ? rc : add_pmu_set(machine, &(struct pmu_list){ &pmu, 1 }, pmu_sets, err);
}

struct cpuset pmu_set_instances_of(const struct pmu_set *pmu_set, const struct cpuset *cpus)
{
    struct cpuset pmu_instances = { 0 };

    CPUSET_FOR_EACH(cpu, cpus)
        if (pmu_set->pmu_instance_of[cpu] >= 0)
            cpuset_add(&pmu_instances, pmu_set->pmu_instance_of[cpu]);
    return pmu_instances;
}
