/* The CPUs to measure, in the order of the columns. */
#pragma once

#include "collectors/cpu/domain.h"
#include "groups/machine/machine.h"

struct cpu_list {
    int cpus[MAX_CPUS];
    size_t count;
    struct cpuset set;
};

/* From a CPU expression (docs/reference/perfctr.md), or for NULL the CPUs on which `pid` may run; 0
 * is this process. An expression always refers to the CPUs of this process. All are online, none is
 * there twice, and there is at least one. Warnings and notes go to standard error. */
int cpu_list_make(struct cpu_list *list, const char *text, pid_t pid, struct machine *machine,
                  struct error *err);
/* The same within a scope, except that a CPU may be there several times. `quiet` leaves out the
 * note on a restricted cpuset. */
int cpu_list_choose(struct cpu_list *list, const char *text, struct cpu_scope *scope, bool quiet,
                    struct machine *machine, struct error *err);

/* Confines the calling thread. Returns 0 or -errno. */
int cpus_confine(const int *cpus, size_t count);

/* The CPUs of `pid`, or all if LIKWID_IGNORE_CPUSET is set. Leaves the topology NULL. */
int cpu_list_scope(struct cpu_scope *scope, pid_t pid, const struct cpuset *online,
                   struct error *err);
