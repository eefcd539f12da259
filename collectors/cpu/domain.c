#include "collectors/cpu/domain.h"

#include <stdlib.h>
#include <string.h>

bool cpu_scope_is_restricted(const struct cpu_scope *scope)
{
    return !cpuset_equal(&scope->allowed, &scope->online);
}

/* For the letters whose domains the topology numbers itself. */
static enum domain level_of(char letter)
{
    return letter == 'S' ? DOMAIN_SOCKET : letter == 'D' ? DOMAIN_DIE : DOMAIN_CACHE;
}

int cpu_domain_count(const struct topology *topology, char letter)
{
    if (!letter || !strchr(CPU_DOMAIN_LETTERS, letter))
        return 0;
    if (letter == 'N')
        return 1;
    return letter == 'M' ? cpuset_count(&topology->nodes) : topology->count[level_of(letter)];
}

/* Memory nodes count in the kernel's order. hwloc's differs where HBM follows all the DRAM. */
static int node_position(const struct topology *topology, int node_id)
{
    int position = 0;

    for (int id = 0; id < node_id; id++)
        position += cpuset_has(&topology->nodes, id);
    return position;
}

static int number_of(const struct topology *topology, int cpu, char letter)
{
    const struct cpu_place *place = &topology->places[cpu];

    if (letter == 'N')
        return 0;
    return letter == 'M' ? node_position(topology, place->node_id) : place->index[level_of(letter)];
}

static void list_members(const struct cpu_scope *scope, struct cpu_domain domain,
                         struct cpu_sequence *out)
{
    out->count = 0;
    CPUSET_FOR_EACH(cpu, &scope->allowed)
        if (number_of(scope->topology, cpu, domain.letter) == domain.number)
            out->cpus[out->count++] = cpu;
}

static int by_position(const void *a, const void *b, void *context)
{
    const struct cpu_place *places = context;

    return places[*(const int *)a].index[DOMAIN_THREAD] -
           places[*(const int *)b].index[DOMAIN_THREAD];
}

static void sort_by_core(const struct topology *topology, struct cpu_sequence *cpus)
{
    qsort_r(cpus->cpus, cpus->count, sizeof *cpus->cpus, by_position, topology->places);
}

void cpu_domain_compact(const struct cpu_scope *scope, struct cpu_domain domain,
                        struct cpu_sequence *out)
{
    list_members(scope, domain, out);
    if (domain.letter != 'M' || !cpu_scope_is_restricted(scope))
        sort_by_core(scope->topology, out);
}

void cpu_domain_cores_first(const struct cpu_scope *scope, struct cpu_domain domain,
                            struct cpu_sequence *out)
{
    struct cpu_sequence compact;

    list_members(scope, domain, &compact);
    sort_by_core(scope->topology, &compact);
    out->count = 0;
    for (int round = 0; out->count < compact.count; round++) {
        int last_core = -1, sibling = 0; /* only allowed siblings count */

        for (size_t i = 0; i < compact.count; i++) {
            int core = scope->topology->places[compact.cpus[i]].index[DOMAIN_CORE];

            sibling = core == last_core ? sibling + 1 : 0;
            last_core = core;
            if (sibling == round)
                out->cpus[out->count++] = compact.cpus[i];
        }
    }
}

void cpus_join(const int *cpus, size_t count, const char *separator, struct buffer *out)
{
    for (size_t i = 0; i < count; i++)
        buffer_printf(out, "%s%d", i ? separator : "", cpus[i]);
}
