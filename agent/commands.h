/* The subcommands of hpmon. */
#pragma once

#include "config/config.h"

enum { EXIT_USAGE = 2 };

/* What the command line said. The config has its file and the flags applied. */
struct invocation {
    const struct host *host;
    const struct config *config;
    const char *operand; /* or NULL */
    bool once, json;
};

/* Each returns an exit status, or -errno with the error set. */
int command_agent(const struct invocation *call, struct error *err);
int command_check_config(const struct invocation *call, struct error *err);
int command_doctor(const struct invocation *call, struct error *err);
int command_groups(const struct invocation *call, struct error *err);
int command_verify(const struct invocation *call, struct error *err);
