/* The command line, by LIKWID's rules: each option and each value is a word of its own, and one
 * dash is as good as two. */
#pragma once

#include "groups/catalogue.h"

enum { MAX_EVENT_PATHS = 16 };

enum action { ACTION_MEASURE, ACTION_LIST, ACTION_HELP, ACTION_VERSION };

/* The strings are argv's. */
struct options {
    enum action action;
    const char *cpus; /* NULL: the affinity mask */
    const char *group;
    const char *pattern; /* of the events to list; NULL for all */
    const char *event_paths[MAX_EVENT_PATHS];
    size_t event_path_count;
    int64_t stethoscope_ns; /* 0: until the command ends */
    bool only_command;
    char **command; /* NULL if there is none */
};

int options_parse(struct options *options, char **argv, struct error *err);
/* The folders of the command line, then the user's and the site's. */
int options_search_paths(const struct options *options, struct search_paths *paths,
                         struct arena *arena, struct error *err);
void options_print_help(void);
