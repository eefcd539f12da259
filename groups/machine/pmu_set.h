/* A PMU set holds the PMU instances that are programmed alike: the cores of one type, or memory
 * channel 3 of every socket. Events compete only within a set. */
#pragma once

#include "groups/machine/machine.h"

struct pmu_instance {
    const struct pmu *pmu;
    int cpu; /* where it is opened */
};

struct pmu_set {
    const char *name;
    struct pmu *pmu;    /* the first PMU instance's, whose formats hold for all */
    enum domain domain; /* the CPUs that share one PMU instance */
    VECTOR(struct pmu_instance) pmu_instances;
    int *pmu_instance_of; /* by CPU number; -1 where the CPU has none */
};

struct pmu_sets {
    const struct pmu_set **items;
    size_t count, capacity;
    size_t spares; /* so many of the last are usually idle */
};

/* The numbers of the PMU instances that these online CPUs have. */
struct cpuset pmu_set_instances_of(const struct pmu_set *pmu_set, const struct cpuset *cpus);

int pmu_set_of_pmu(struct machine *machine, struct pmu *pmu, const struct pmu_set **pmu_set,
                   struct error *err);

/* The number that stands for "#", 0 for a pattern without one, or -1 if the name does not match.
 * Digits must end the name: uncore_imc_# is not uncore_imc_free_running_0. */
int pmu_number_in_pattern(const char *patterns, const char *name);

/* A family's instances, by their numbers in counter names; NULL where a number is skipped.
 * -ENOTSUP if the kernel has none. */
int pmu_sets_of_family(struct machine *machine, const struct core_type *type,
                       const struct counter_family *family, struct pmu_sets *pmu_sets,
                       struct error *err);
