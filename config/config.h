/* The agent's settings: defaults, then a YAML file, then flags, as one validated struct. */
#pragma once

#include "common/error.h"
#include "common/host.h"
#include "common/snapshot.h"

/* A name that only the engine can check, with its place ("FILE:LINE" or a flag) for messages. */
struct config_name {
    const char *name, *origin;
};

struct config_names {
    struct config_name *items;
    size_t count, capacity;
};

struct config {
    int64_t interval_ns;
    struct config_names groups; /* none: the default set for this CPU */
    struct names group_paths;
    bool pack;
    bool kernel_mode;                /* core events count kernel mode too */
    struct config_names cpu_metrics; /* wanted per CPU besides the default ones, or "all" */
    bool raw_events;                 /* export unscaled event counts */
    struct cpuset housekeeping_cpus; /* where the agent's threads run; empty: anywhere */
    struct cpuset exclude_cpus;      /* neither measured nor interrupted */
    bool exclude_isolated_cpus;      /* the same for the kernel's isolated and nohz_full CPUs */
    VECTOR(struct label) labels;

    struct arena arena;
};
