/* The memory of each NUMA node, and where allocations landed. The kernel describes these in
 * Documentation/admin-guide/numastat.rst. */
#include "collectors/host/shapes.h"

#include "common/text.h"

#define NODES "/sys/devices/system/node"

enum { TOTAL, FREE, FILES, HIT, MISS, FOREIGN, LOCAL, REMOTE };

#define METRIC(...) HOST_METRIC("numa_node", "numa", __VA_ARGS__)

static const struct collector_metric metrics[] = {
    [TOTAL] = METRIC("memory_size_bytes", "Memory of the NUMA node."),
    [FREE] = METRIC("memory_free_bytes", "Memory of the NUMA node that holds nothing."),
    [FILES] = METRIC("memory_file_bytes", "Memory of the NUMA node that caches files."),
    [HIT] = METRIC("hits_total", "Allocations here that were meant to be here.", true),
    [MISS] = METRIC("misses_total", "Allocations here that were meant for another node.", true),
    [FOREIGN] = METRIC("foreign_allocations_total",
                       "Allocations that were meant to be here and landed elsewhere.", true),
    [LOCAL] = METRIC("local_allocations_total", "Allocations here by a CPU of this node.", true),
    [REMOTE] =
        METRIC("remote_allocations_total", "Allocations here by a CPU of another node.", true),
};

static const struct host_field sizes[] = {
    { "MemTotal:", TOTAL, 1024 },
    { "MemFree:", FREE, 1024 },
    { "FilePages:", FILES, 1024 },
};

static const struct host_field allocations[] = {
    { "numa_hit", HIT, 1 },     { "numa_miss", MISS, 1 },    { "numa_foreign", FOREIGN, 1 },
    { "local_node", LOCAL, 1 }, { "other_node", REMOTE, 1 },
};

/* A node without memory is left out: a Grace Hopper has seven for each GPU. */
static int discover_nodes(struct collection *self)
{
    struct names *nodes = self->state = ARENA_NEW(&self->arena, struct names);
    struct cpuset numbers;
    char *text;
    int rc = nodes ? collection_read(self, &text, NODES "/has_memory") : -ENOMEM;

    if (rc)
        return rc;
    if (!cpuset_parse(&numbers, text_trim(text)))
        return -EINVAL;
    CPUSET_FOR_EACH(number, &numbers) {
        const char *name = arena_printf(&self->arena, "%d", number);

        if (!name || !VECTOR_ADD(&self->arena, nodes, name))
            return -ENOMEM;
    }
    return 0;
}

static int read_nodes(struct collection *self)
{
    const struct names *nodes = self->state;

    VECTOR_FOR_EACH(node, nodes) {
        char *text;
        int rc = collection_read(self, &text, NODES "/node%s/meminfo", *node);

        if (!rc)
            rc = host_emit_fields(self, text, sizes, COUNT_OF(sizes), LABELS(*node));
        if (!rc)
            rc = collection_read(self, &text, NODES "/node%s/numastat", *node);
        if (!rc)
            rc = host_emit_fields(self, text, allocations, COUNT_OF(allocations), LABELS(*node));
        if (rc)
            return rc;
    }
    return 0;
}

const struct collector numa_collector = { "numa", metrics, COUNT_OF(metrics), discover_nodes,
                                          read_nodes };
