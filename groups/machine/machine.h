/* This node as the engine sees it: its CPU model, its PMUs and the counters that groups have asked
 * for. All that is built on a machine lives in its arena. When CPUs or drivers come or go, open a
 * new one. Use from one thread at a time. */
#pragma once

#include "collectors/cpu/nominal_clock.h"
#include "collectors/cpu/topology.h"
#include "collectors/perf/pmu.h"
#include "groups/formula/formula.h"
#include "groups/machine/description.h"

enum { MAX_CORE_TYPES = 4 };

/* A hybrid has several, each with its own events and groups. */
struct core_type {
    const struct description *description;
    struct pmu *pmu; /* NULL in a virtual machine without one */
    struct cpuset cpus;
};

struct machine {
    const struct system_ops *os;
    struct arena arena;
    struct catalogue catalogue;
    struct identity identity;
    const struct description *description;
    struct pmus pmus;
    struct cpuset cpus; /* online */
    int cpu_limit;      /* above every online CPU's number */
    struct core_type core_types[MAX_CORE_TYPES];
    size_t core_type_count;

    /* Private. */
    struct nominal_clock clock;
    struct topology topology;
    struct map pmu_sets;
    struct vendor_lists *vendor_lists; /* NULL until they are needed */
    VECTOR(struct counter *) counters;
};

/* Borrows the host and the paths' strings. */
int machine_open(const struct system_ops *os, const struct search_paths *paths,
                 struct machine **out, struct error *err);
void machine_close(struct machine *machine); /* accepts NULL */

/* True if a group that has been loaded does. */
bool machine_needs_core_counters(const struct machine *machine);

/* Loads the topology on first use. */
int machine_topology(struct machine *machine, const struct topology **topology, struct error *err);
double machine_nominal_hz(struct machine *machine);
size_t machine_core_type(const struct machine *machine, int cpu);
bool machine_has_core_pmu(const struct machine *machine);
int machine_explain_no_pmu(struct error *err);                /* returns -ENOTSUP */
bool machine_may_count_kernel(const struct machine *machine); /* asks the kernel */
bool machine_has_smt(const struct machine *machine);
/* True if other CPUs are online now than when the machine was opened. */
bool machine_cpus_changed(const struct machine *machine, struct buffer *scratch);

/* True if a driver has added or removed a PMU since then. */
bool machine_pmus_changed(const struct machine *machine);

/* The values of formulas' variables for a measurement of that many seconds. */
void machine_variables(struct machine *machine, double seconds, double variables[VARIABLE_COUNT]);

/* A copy of the error that lives as long as the machine; NULL when memory runs out. */
const struct error *machine_keep_error(struct machine *machine, const struct error *err);
