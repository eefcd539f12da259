/* The groups of a machine's CPUs or those of GPUs, for code that lists or describes either. */
#pragma once

#include "groups/group.h"

/* One of the two is set. */
struct shelf {
    struct machine *machine;
    const struct catalogue *gpus;
};

/* As group_list() and group_load(). */
int shelf_list(const struct shelf *shelf, struct names *names, struct error *err);
int shelf_load(const struct shelf *shelf, const char *name, struct group **out, struct error *err);
