/* The CPU in LIKWID's terms, for -i and the library. */
#pragma once

#include "groups/machine/machine.h"

#ifdef __x86_64__
#define CPU_ARCHITECTURE "x86_64"
#else
#define CPU_ARCHITECTURE "armv8"
#endif

struct cpu_facts {
    unsigned family, model, stepping;
    unsigned vendor, part; /* on Arm */
    bool is_intel, has_uncore, has_client_memory;
    unsigned pmu_version, counters, counter_bits, fixed_counters; /* on Intel */
};

struct cpu_facts cpu_facts_of(const struct machine *machine);
/* The instruction-set flags, each followed by a blank. */
void cpu_facts_features(const struct machine *machine, struct buffer *out);
/* The titles of the built-in descriptions, by vendor. */
int cpu_facts_supported(const struct catalogue *catalogue, struct buffer *out, struct error *err);
