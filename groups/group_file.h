/* A group as written: LIKWID's file format with hpmon's directives. docs/reference/groups.md
 * describes it. */
#pragma once

#include "groups/events/spec.h"
#include "groups/machine/description.h"

enum { MAX_GROUP_FORMULAS = 512, MAX_FORMULA_WORDS = 256 };

enum formula_role {
    ROLE_METRIC,      /* a row of the one-shot tool */
    ROLE_EXPORT,      /* a series of the agent */
    ROLE_SIDE_EXPORT, /* the same, but not what the group is about */
    ROLE_DEFINITION,  /* a name for use in later formulas */
};

struct formula_line {
    enum formula_role role;
    struct names words;
    const char *name, *text; /* the words, once they are divided */
    const char *origin;      /* FILE:LINE */

    bool self_exported; /* a metric of a user's file that has no EXPORT line */
};

struct group_file {
    const char *name, *path;
    const char *summary;
    struct names help;  /* lines */
    struct names notes; /* caveats to show beside every result */
    bool needs_smt_off;
    struct event_specs events;
    VECTOR(struct formula_line) formulas;
};

/* Finds a group by name or path, and reads it with all that it includes. -ENOTSUP: the group
 * exists, but not for this CPU, and file->name is set. -ENOENT: no CPU has it. */
int group_file_load(struct group_file *file, const struct catalogue *catalogue,
                    const struct description *description, const char *name, struct error *err);
/* Adds the groups of this CPU, or of any CPU if it is NULL, to the names; sorted, each once. */
int group_file_list(const struct catalogue *catalogue, const struct description *description,
                    struct names *names, struct error *err);

/* Sets each formula's name and text, which takes all of the group's counters to tell. False when
 * memory runs out. */
bool formula_lines_divide(struct group_file *file, struct arena *arena);

/* Reads the lines of one file, and calls back for each INCLUDE. */
struct group_reader {
    struct group_file *file;
    struct arena *arena;
    const char *path;
    bool built_in;
    int (*include)(const struct group_reader *reader, const char *name, struct error *err);
    void *context;
};

int group_file_parse(const struct group_reader *reader, struct lines *lines, struct error *err);
