/* Which CPUs share a core, a cache, a memory node, a die and a socket. */
#pragma once

#include "common/arena.h"
#include "common/cpuset.h"
#include "common/error.h"

/* From narrow to wide. DOMAIN_CACHE is the last-level cache. */
enum domain {
    DOMAIN_THREAD,
    DOMAIN_CORE,
    DOMAIN_CACHE,
    DOMAIN_NUMA,
    DOMAIN_DIE,
    DOMAIN_SOCKET,
    DOMAIN_COUNT
};

enum { CACHE_LEVELS = 3 };

/* A data or unified cache. What the kernel does not report is 0. */
struct cache {
    uint64_t bytes;
    int ways; /* -1 if it is fully associative */
    unsigned line_bytes;
    int index; /* among the caches of its level, dense from 0 */
};

struct cpu_place {
    /* Dense from 0 across the node. For DOMAIN_THREAD this is the position in the order socket
     * by socket, core by core. Where a level is not reported, the socket stands in for it. */
    int index[DOMAIN_COUNT];
    int core_id; /* the kernel's number, which repeats from socket to socket */
    int node_id; /* the kernel's number of the memory node */
    int sibling; /* 0 for the first thread of a core */

    struct cache caches[CACHE_LEVELS]; /* from L1 on; each whole, however many CPUs share it */
};

struct topology {
    struct cpuset cpus;       /* online, whether or not this process may run there */
    struct cpu_place *places; /* by CPU number; valid for members of `cpus` */
    int count[DOMAIN_COUNT];
    struct cpuset nodes; /* the kernel's numbers of the memory nodes, with or without CPUs */
};

/* Takes tens of milliseconds on a large node. Never changes the caller's binding. */
int topology_load(struct topology *topology, struct arena *arena, struct error *err);
void topology_domain_cpus(const struct topology *topology, enum domain domain, int index,
                          struct cpuset *cpus);
