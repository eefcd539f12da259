/* Replaces a running agent's config, wholly or not at all, and owns the later configs. */
#pragma once

#include "agent/agent.h"
#include "agent/commands/commands.h"

struct reloader {
    const struct invocation *call;
    const struct config *config; /* the one in force */
    struct config slots[2];      /* for that one and a candidate */
    struct cpuset first_cpus;    /* where the process was allowed to run */
    struct error failure;        /* of the last reload; its code is 0 if that succeeded */
};

/* Starts with the call's config, and moves the process to its housekeeping CPUs. */
int reloader_open(struct reloader *reloader, const struct invocation *call, struct error *err);
/* After the agent, which borrows the config. Accepts a zeroed one. */
void reloader_close(struct reloader *reloader);

/* Logs the outcome, and notes it in the metrics. */
void reloader_run(struct reloader *reloader, struct agent *agent, struct outlets *outlets);
