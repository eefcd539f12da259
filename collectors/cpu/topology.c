#include "collectors/cpu/topology.h"

#include <hwloc.h>
#include <string.h>

/* Numbers the objects of a type. Returns false unless each CPU has one. */
static bool number_domains(struct topology *topology, hwloc_topology_t hwloc, enum domain domain,
                           hwloc_obj_type_t type)
{
    int count = hwloc_get_nbobjs_by_type(hwloc, type);
    struct cpuset covered = { 0 };

    /* Backwards, so that a CPU near two memory nodes, DRAM and HBM, ends up in the first. */
    for (int i = count - 1; i >= 0; i--) {
        hwloc_const_cpuset_t cpus = hwloc_get_obj_by_type(hwloc, type, (unsigned)i)->cpuset;

        for (int cpu = hwloc_bitmap_first(cpus); cpu >= 0; cpu = hwloc_bitmap_next(cpus, cpu)) {
            topology->places[cpu].index[domain] = i;
            cpuset_add(&covered, cpu);
        }
    }
    topology->count[domain] = count;
    return cpuset_equal(&covered, &topology->cpus);
}

/* A domain is the first of its types that every CPU has. Each has a PU and a machine. */
static void fill_domains(struct topology *topology, hwloc_topology_t hwloc)
{
    static const hwloc_obj_type_t types[DOMAIN_COUNT][4] = {
        [DOMAIN_THREAD] = { HWLOC_OBJ_PU },
        [DOMAIN_CORE] = { HWLOC_OBJ_CORE, HWLOC_OBJ_PU },
        [DOMAIN_CACHE] = { HWLOC_OBJ_L3CACHE, HWLOC_OBJ_L2CACHE, HWLOC_OBJ_PACKAGE,
                           HWLOC_OBJ_MACHINE },
        [DOMAIN_NUMA] = { HWLOC_OBJ_NUMANODE, HWLOC_OBJ_PACKAGE, HWLOC_OBJ_MACHINE },
        [DOMAIN_DIE] = { HWLOC_OBJ_DIE, HWLOC_OBJ_PACKAGE, HWLOC_OBJ_MACHINE },
        [DOMAIN_SOCKET] = { HWLOC_OBJ_PACKAGE, HWLOC_OBJ_MACHINE },
    };

    for (enum domain domain = 0; domain < DOMAIN_COUNT; domain++)
        for (size_t i = 0; i < COUNT_OF(types[domain]); i++)
            if (number_domains(topology, hwloc, domain, types[domain][i]))
                break;
}

static void fill_caches(struct cpu_place *place, hwloc_obj_t pu)
{
    for (hwloc_obj_t above = pu; above; above = above->parent) {
        if (!hwloc_obj_type_is_dcache(above->type) || above->attr->cache.depth > CACHE_LEVELS)
            continue;

        const struct hwloc_cache_attr_s *cache = &above->attr->cache;
        place->caches[cache->depth - 1] =
            (struct cache){ cache->size, cache->associativity, cache->linesize,
                            (int)above->logical_index };
    }
}

static void fill_nodes(struct topology *topology, hwloc_topology_t hwloc)
{
    /* Backwards, as in number_domains(). */
    for (int i = hwloc_get_nbobjs_by_type(hwloc, HWLOC_OBJ_NUMANODE) - 1; i >= 0; i--) {
        hwloc_obj_t node = hwloc_get_obj_by_type(hwloc, HWLOC_OBJ_NUMANODE, (unsigned)i);

        if (node->os_index >= MAX_CPUS)
            continue;
        cpuset_add(&topology->nodes, (int)node->os_index);
        CPUSET_FOR_EACH(cpu, &topology->cpus)
            if (hwloc_bitmap_isset(node->cpuset, (unsigned)cpu))
                topology->places[cpu].node_id = (int)node->os_index;
    }
}

static int fill(struct topology *topology, hwloc_topology_t hwloc, struct arena *arena,
                struct error *err)
{
    int last = hwloc_bitmap_last(hwloc_topology_get_topology_cpuset(hwloc));

    if (last < 0 || last >= MAX_CPUS)
        return error_set(err, E2BIG, "CPU numbers must be below %d, and this machine has CPU %d",
                         MAX_CPUS, last);
    *topology = (struct topology){ 0 };
    topology->places = arena_array(arena, (size_t)last + 1, sizeof *topology->places);
    if (!topology->places)
        return error_no_memory(err);
    for (hwloc_obj_t pu = NULL; (pu = hwloc_get_next_obj_by_type(hwloc, HWLOC_OBJ_PU, pu));) {
        hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(hwloc, HWLOC_OBJ_CORE, pu);
        struct cpu_place *place = &topology->places[pu->os_index];

        cpuset_add(&topology->cpus, (int)pu->os_index);
        place->core_id = (int)(core ? core : pu)->os_index;
        place->sibling = core ? (int)pu->sibling_rank : 0;
        fill_caches(place, pu);
    }
    fill_domains(topology, hwloc);
    fill_nodes(topology, hwloc);
    return 0;
}

int topology_load(struct topology *topology, struct arena *arena, struct error *err)
{
    unsigned long flags = HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED;
    hwloc_topology_t hwloc;
    int rc;

#if HWLOC_API_VERSION >= 0x00020500
    flags |= HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING;
#endif
    if (hwloc_topology_init(&hwloc))
        return error_no_memory(err);
    /* The x86 component visits every CPU to run CPUID there; sysfs already says enough. */
    hwloc_topology_set_components(hwloc, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    if (hwloc_topology_set_flags(hwloc, flags) || hwloc_topology_load(hwloc))
        rc = error_set(err, errno, "hwloc cannot read the topology: %s", strerror(errno));
    else
        rc = fill(topology, hwloc, arena, err);
    hwloc_topology_destroy(hwloc);
    return rc;
}

void topology_domain_cpus(const struct topology *topology, enum domain domain, int index,
                          struct cpuset *cpus)
{
    *cpus = (struct cpuset){ 0 };
    CPUSET_FOR_EACH(cpu, &topology->cpus)
        if (topology->places[cpu].index[domain] == index)
            cpuset_add(cpus, cpu);
}
