/* The command line, by LIKWID's rules: each option and each value is a word of its own, and one
 * dash is as good as two. */
#pragma once

#include "common/error.h"

enum action { ACTION_MEASURE, ACTION_HELP, ACTION_VERSION };

/* The strings are argv's. */
struct options {
    enum action action;
    const char *cpus; /* NULL: the affinity mask */
    const char *group;
    int64_t stethoscope_ns; /* 0: until the command ends */
    bool only_command;
    char **command; /* NULL if there is none */
};

int options_parse(struct options *options, char **argv, struct error *err);
void options_print_help(void);
