/* The domains that CPU expressions name (N, S0, M1, ...), and the two orders of their CPUs. */
#pragma once

#include "collectors/cpu/topology.h"

/* Node, socket, die, last-level cache and memory node, in the order of listings. */
#define CPU_DOMAIN_LETTERS "NSDCM"

/* CPUs in an order. One may be there several times. */
struct cpu_sequence {
    int cpus[MAX_CPUS];
    size_t count;
};

/* The CPUs to choose from. */
struct cpu_scope {
    const struct topology *topology;
    struct cpuset online;
    struct cpuset allowed; /* a part of `online` */
};

struct cpu_domain {
    char letter;
    int number; /* 0 for N */
};

bool cpu_scope_is_restricted(const struct cpu_scope *scope);
/* 0 for a letter that is not in CPU_DOMAIN_LETTERS. */
int cpu_domain_count(const struct topology *topology, char letter);

/* Both give a domain's allowed CPUs. Compact is core by core with siblings adjacent, except that a
 * memory node in a restricted scope has rising numbers. Cores-first is one thread of each core,
 * then a second of each, and so on. */
void cpu_domain_compact(const struct cpu_scope *scope, struct cpu_domain domain,
                        struct cpu_sequence *out);
void cpu_domain_cores_first(const struct cpu_scope *scope, struct cpu_domain domain,
                            struct cpu_sequence *out);

void cpus_join(const int *cpus, size_t count, const char *separator, struct buffer *out);
