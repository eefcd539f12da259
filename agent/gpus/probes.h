/* The side of the workers' threads: all that calls a GPU's driver, and may therefore hang. */
#pragma once

#include "agent/gpus/reading.h"
#include "common/os/worker.h"

#include <limits.h>

/* The state of one GPU's worker. */
struct gpu_probe {
    /* Orders. The texts are copies, since a read may outlast the config. */
    gpu_counter_set wanted;
    bool wants_users;
    char proc_root[PATH_MAX], pbs_prefix[NAME_MAX + 1];
    bool needs_baseline; /* the next read begins anew, and clears this */

    struct gpu_reading reading;

    /* Private. */
    struct gpu_probes *owner;
    struct gpu *gpu;
    struct gpu_sample before, after;
    unsigned failures; /* reads in a row */
    struct buffer scratch;
};

/* An open driver and its GPUs. Each worker holds a reference, so that the driver is closed by the
 * last of their threads, and never under a call that hangs. */
struct gpu_probes {
    int count;

    /* Private. */
    _Atomic int references;
    const struct system_ops *os;
    struct gpu_list *list;
    struct gpu_probe items[];
};

/* The probe is valid until the worker is stopped. The finder must hold the probes meanwhile. */
int gpu_probe_start(struct gpu_probes *probes, int index, struct gpu_probe **probe,
                    struct worker **worker, struct error *err);

/* The state of a vendor's worker, which opens the driver and notices new GPUs. */
struct gpu_finder {
    bool must_reopen; /* an order: let go of the probes first */
    bool is_done;     /* set by each read */

    struct gpu_probes *probes; /* a reference; NULL after a failure */
    bool are_new;              /* for the caller to clear */
    struct error failure;

    /* Private. */
    const struct system_ops *os;
    enum gpu_vendor vendor;
};

int gpu_finder_start(const struct system_ops *os, enum gpu_vendor vendor,
                     struct gpu_finder **finder, struct worker **worker, struct error *err);
