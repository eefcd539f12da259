/* The groups of a machine's CPUs or those of GPUs, for code that lists or describes either. */
#pragma once

#include "groups/group.h"

/* One of the two is set. */
struct group_catalog {
    struct machine *machine;
    const struct catalogue *gpus;
};

/* As group_list() and group_load(). */
int group_catalog_list(const struct group_catalog *group_catalog, struct names *names,
                       struct error *err);
int group_catalog_load(const struct group_catalog *group_catalog, const char *name,
                       struct group **out, struct error *err);
