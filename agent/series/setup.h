/* Memory for what the series of one plan work out beforehand, so that a rotation allocates nothing.
 */
#pragma once

#include "agent/cpu_counters.h"

/* A failure is remembered: check `failed` once, at the end. */
struct series_setup {
    const struct cpu_counters *cpu_counters;
    const struct config *config;
    struct arena *arena; /* lives as long as the CPU counters */
    bool failed;
};

/* Text and zeroed memory in that arena. After a failure they give NULL. */
const char *setup_number(struct series_setup *setup, int number);
void *setup_array(struct series_setup *setup, size_t count, size_t size);
