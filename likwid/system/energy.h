/* Energy counters that keep running, so that any number of measurements can overlap. */
#pragma once

#include "common/error.h"

#include <likwid.h>

/* RAPL's usual unit. Liblikwid 5.2 has 32 bits for a reading, which then hold 262 kJ. */
#define JOULES_PER_STEP (1.0 / 16384)

struct energy_reading {
    uint64_t steps;
    uint64_t unbroken_steps; /* a difference of more than this spans a gap in the counting */
};

/* Opens the counter on first use. */
int energy_read(int cpu, PowerType type, struct energy_reading *reading, struct error *err);
void energy_close_all(void);
