/* A unit is a set of like PMU instances that are programmed alike: the cores of one type, or memory
 * channel 3 of every socket. Each instance is a site. Events compete only within a unit. */
#pragma once

#include "groups/machine/machine.h"

struct site {
    const struct pmu *pmu;
    int cpu; /* where it is opened */
};

struct unit {
    const char *name;
    struct pmu *pmu;    /* the first site's, whose formats hold for all */
    enum domain domain; /* the CPUs that share one site */
    VECTOR(struct site) sites;
    int *site_of; /* by CPU number; -1 where the CPU has none */
};

struct units {
    const struct unit **items;
    size_t count, capacity;
    size_t spares; /* so many of the last are usually idle */
};

int unit_of_pmu(struct machine *machine, struct pmu *pmu, const struct unit **unit,
                struct error *err);

/* The number that stands for "#", 0 for a pattern without one, or -1 if the name does not match.
 * Digits must end the name: uncore_imc_# is not uncore_imc_free_running_0. */
int unit_instance_number(const char *patterns, const char *name);

/* A family's instances, by their numbers in counter names; NULL where a number is skipped.
 * -ENOTSUP if the kernel has none. */
int units_of_family(struct machine *machine, const struct core_type *type,
                    const struct counter_family *family, struct units *units, struct error *err);
