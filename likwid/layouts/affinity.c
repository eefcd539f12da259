#include "likwid/system/node.h"

#include <likwid.h>

static struct arena arena;
static AffinityDomains affinity;

int affinity_init(void)
{
    return topology_init();
}

__attribute__((destructor)) void affinity_finalize(void)
{
    arena_free(&arena);
    affinity = (AffinityDomains){ 0 };
}

static bool set_tag(AffinityDomain *out, struct cpu_domain domain)
{
    char *tag = domain.letter == 'N' ? arena_copy(&arena, "N")
                                     : arena_printf(&arena, "%c%d", domain.letter, domain.number);

#ifdef LIKWID_OLD_STRUCTS
    out->tag = tag ? ARENA_NEW(&arena, struct counted_string) : NULL;
    if (out->tag)
        *out->tag = (struct counted_string){ (int)strlen(tag) + 1, (int)strlen(tag), tag };
#else
    out->tag = tag;
#endif
    return out->tag;
}

static uint32_t count_cores(const struct topology *topology, const struct cpu_sequence *cpus)
{
    struct cpuset cores = { 0 };

    for (size_t i = 0; i < cpus->count; i++)
        cpuset_add(&cores, topology->places[cpus->cpus[i]].index[DOMAIN_CORE]);
    return (uint32_t)cpuset_count(&cores);
}

static bool describe_domain(AffinityDomain *out, const struct cpu_scope *scope,
                            struct cpu_domain domain)
{
    struct cpu_sequence cpus;

    cpu_domain_compact(scope, domain, &cpus);
    out->numberOfProcessors = (uint32_t)cpus.count;
    out->numberOfCores = count_cores(scope->topology, &cpus);
    out->processorList = arena_array(&arena, cpus.count + 1, sizeof(int));
    if (out->processorList)
        memcpy(out->processorList, cpus.cpus, cpus.count * sizeof(int));
    return out->processorList && set_tag(out, domain);
}

/* The sizes are those of the first socket and cache, whatever the affinity mask. */
static AffinityDomains count_domains(const struct topology *topology)
{
    struct cpu_sequence cpus;
    AffinityDomains counts = {
        .numberOfSocketDomains = (uint32_t)cpu_domain_count(topology, 'S'),
        .numberOfNumaDomains = (uint32_t)cpu_domain_count(topology, 'M'),
        .numberOfCacheDomains = (uint32_t)cpu_domain_count(topology, 'C'),
    };

    topology_list(topology, 'S', 0, &cpus);
    counts.numberOfProcessorsPerSocket = (uint32_t)cpus.count;
    topology_list(topology, 'C', 0, &cpus);
    counts.numberOfProcessorsPerCache = (uint32_t)cpus.count;
    counts.numberOfCoresPerCache = count_cores(topology, &cpus);
    for (const char *letter = CPU_DOMAIN_LETTERS; *letter; letter++)
        counts.numberOfAffinityDomains += (uint32_t)cpu_domain_count(topology, *letter);
    return counts;
}

static bool describe_domains(const struct cpu_scope *scope)
{
    AffinityDomains all = count_domains(scope->topology);
    AffinityDomain *next = arena_array(&arena, all.numberOfAffinityDomains, sizeof *next);

    all.domains = next;
    for (const char *letter = CPU_DOMAIN_LETTERS; *letter; letter++)
        for (int number = 0; number < cpu_domain_count(scope->topology, *letter); number++)
            if (!next || !describe_domain(next++, scope, (struct cpu_domain){ *letter, number }))
                return false;
    affinity = all;
    return true;
}

AffinityDomains_t get_affinityDomains(void)
{
    if (affinity.domains)
        return &affinity;

    const struct likwid_node *node = node_get_with_topology();
    return node && describe_domains(&node->scope) ? &affinity : NULL;
}
