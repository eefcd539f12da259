/* The agent's side of common/snapshot/overview.h, which the node page shows. */
#pragma once

#include "agent/series/builder.h"

/* Call it after all series have been declared. */
void overview_declare(struct series_builder *builder);
/* Allocates nothing. The history goes on from `previous`: NULL, or a snapshot of any layout. */
void overview_fill(const struct cpu_counters *cpu_counters, const struct snapshot *previous,
                   struct snapshot *snapshot);
