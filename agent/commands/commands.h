/* The subcommands of hpmon. */
#pragma once

#include "config/config.h"

enum { EXIT_USAGE = 2 };

struct arguments;

/* What the command line said. The config has its file and the flags applied. */
struct invocation {
    const struct system_ops *os;
    const struct config *config;
    const char *operand; /* or NULL */
    bool once, json;

    /* Makes the config anew, from the same files and flags. Free it also after a failure. */
    int (*configure)(struct config *config, const struct arguments *arguments, struct error *err);
    const struct arguments *arguments;
    char **command; /* the words after "--", for lend */
};

/* Sends the running agent a request's line, and appends the body of its reply. */
int command_ask(const struct invocation *call, const char *line, struct buffer *body,
                struct error *err);

/* Each returns an exit status, or -errno with the error set. */
int command_agent(const struct invocation *call, struct error *err);
int command_check_config(const struct invocation *call, struct error *err);
int command_doctor(const struct invocation *call, struct error *err);
int command_groups(const struct invocation *call, struct error *err);
int command_job(const struct invocation *call, struct error *err);
int command_lend(const struct invocation *call, struct error *err);
int command_metrics(const struct invocation *call, struct error *err);
int command_pause(const struct invocation *call, struct error *err);
int command_resume(const struct invocation *call, struct error *err);
int command_status(const struct invocation *call, struct error *err);
int command_verify(const struct invocation *call, struct error *err);
