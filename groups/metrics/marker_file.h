/* The Marker API's results, and LIKWID's text file of them. */
#pragma once

#include "common/buffer.h"
#include "groups/group.h"

/* Begins the name of a process's file in the tool's folder, from its first region until it is
 * whole. The dot keeps it out of the folder's listing. */
#define MARKER_DRAFT_PREFIX ".draft-"

/* What the threads of one CPU did in a region. */
struct marker_column {
    int cpu;
    uint64_t calls;
    double seconds; /* in which any of them was in it */
    double *events; /* in the order of the set's event rows; NaN is unknown */
    /* What merging needs to know of `seconds`. Each is 0 where it is not known. */
    double added_seconds;  /* the part that no other thread or process reports */
    double shared_seconds; /* that of the threads which read the shared counters */
    double summed_seconds; /* of all the threads; set by marker_results_add() */
};

struct marker_region {
    const char *tag;
    int set; /* from 0 */
    size_t event_count;
    VECTOR(struct marker_column) columns;
};

/* Zeroed means empty. Free the arena. */
struct marker_results {
    VECTOR(struct marker_region) regions; /* in the order of first use */
    /* All the CPU time, in regions or not, of the threads that started one; 0 if unknown. */
    double marked_cpu_seconds;
    bool for_tool; /* the file gets the lines that LIKWID's lack, for that and for merging */
    /* Optional, by set. They tell which events are shares, and which count a whole socket. */
    struct groups groups;
    bool are_rates; /* every event is weighted by time */
    struct arena arena;
    struct map positions; /* private */
};

/* Copies one thread's totals in. Where the region has that CPU already, counts and calls add up,
 * shares are weighted by their wholes or else by time, and shared events keep their readers' rate.
 * The time is the sum of the added seconds, and at least the longer one. With a mapped arena, a
 * signal handler may call this and the next three. */
int marker_results_add(struct marker_results *results, const char *tag, int set,
                       const struct marker_column *column, size_t event_count, struct error *err);

/* The same for all columns of other results. */
int marker_results_merge(struct marker_results *results, const struct marker_results *other,
                         struct error *err);

/* Puts each region's columns in the order of the list, and those of other CPUs after them. */
void marker_results_sort_columns(struct marker_results *results, const int *cpus, size_t count);

/* Appends the file's text, with every digit of the counts and whatever the locale. */
void marker_file_format(const struct marker_results *results, size_t cpu_count, size_t set_count,
                        struct buffer *out);
/* Adds a file's regions; after a failure, those before the bad line. `name` is for messages. */
int marker_file_parse(struct marker_results *results, const char *name, const char *bytes,
                      size_t length, struct error *err);
/* The same from a path. */
int marker_file_read(struct marker_results *results, const char *path, struct error *err);
