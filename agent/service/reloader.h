/* Replaces a running agent's config, wholly or not at all, and owns the later configs. */
#pragma once

#include "agent/agent.h"
#include "agent/invocation.h"

struct reloader {
    const struct invocation *call;
    const struct config *config; /* the one in force */
    struct error failure;        /* of the last reload; its code is 0 if that succeeded */
    int ready_fd;                /* readable when reloader_finish() has work */

    /* Private. */
    struct loaded_config *reading; /* NULL unless a config is being read */
    bool must_read_again;
    struct loaded_config *kept[2]; /* for the configs that the agent may borrow */
    struct cpuset first_cpus;      /* where the process was allowed to run */
};

/* Starts with the call's config, and moves the process to its housekeeping CPUs. */
int reloader_open(struct reloader *reloader, const struct invocation *call, struct error *err);
/* After the agent, which borrows the config. Accepts a zeroed one. */
void reloader_close(struct reloader *reloader);

/* Has the config read on a thread, since a disk or a name server may be slow. */
void reloader_begin(struct reloader *reloader, struct agent *agent);
/* Applies a config that has been read, if there is one. Logs the outcome, and notes it in the
 * metrics. */
void reloader_finish(struct reloader *reloader, struct agent *agent, struct exporters *exporters);
bool reloader_is_busy(const struct reloader *reloader);
