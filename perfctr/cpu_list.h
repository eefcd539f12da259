/* The CPUs to measure, in the order of the columns. */
#pragma once

#include "groups/machine.h"

struct cpu_list {
    int cpus[MAX_CPUS];
    size_t count;
    struct cpuset set;
};

/* From a list such as "5,0-2", or for NULL from the affinity mask. All are online, none is there
 * twice, and there is at least one. */
int cpu_list_make(struct cpu_list *list, const char *text, struct machine *machine,
                  struct error *err);
