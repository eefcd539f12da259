/* The outputs of likwid-topology. The scope must have its topology. */
#pragma once

#include "perfctr/cpu_list.h"

struct topology_style {
    bool csv, cache_details;
};

void topology_report(const struct machine *machine, const struct cpu_scope *scope,
                     struct topology_style style, struct buffer *out);
/* Each socket's cores and caches as boxes. */
void topology_draw(const struct topology *topology, struct buffer *out);

/* A domain's online CPUs, allowed or not, in compact order. */
void topology_list(const struct topology *topology, char letter, int number,
                   struct cpu_sequence *cpus);
/* The end of the run of CPUs from `start` that share a cache, by level from 1, or for 0 a core. */
size_t topology_sharing_end(const struct topology *topology, const struct cpu_sequence *cpus,
                            size_t start, int level);
void topology_add_size(uint64_t bytes, struct buffer *out);
void topology_add_heading(const char *title, struct buffer *out);
