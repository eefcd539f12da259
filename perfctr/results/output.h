/* Where the results go, and in which form: tables, CSV, JSON, XML or timeline lines. Each call has
 * flushed what it wrote when it returns. */
#pragma once

#include "common/error.h"
#include "exporters/tables/result.h"

struct output_options {
    const char *path;   /* -o, with its placeholders; NULL for the standard streams */
    bool csv;           /* -O */
    bool zeros;         /* -Z */
    bool statistics;    /* --stats; two or more columns have them anyway */
    const char *prefix; /* --outprefix, or NULL */
    bool timeline;      /* -t, which a .json or .xml file cannot hold */
};

struct result_output;

/* Creates the file, which the command does not inherit. An old file keeps its contents until the
 * next call, so a run that fails before loses nothing. Borrows the strings of both structs. */
int output_open(const struct output_options *options, const struct result_info *info,
                struct result_output **out, struct error *err);
void output_close(struct result_output *output); /* accepts NULL */

/* Before the command runs. Prints nothing where the results go to a file. */
int output_banner(struct result_output *output, struct error *err);
/* Once, with every set, and with the rule that ends the command's output. Sets with_statistics
 * itself. With no results, as at the end of a timeline, there is only that rule. */
int output_results(struct result_output *output, const struct result *results, size_t count,
                   struct error *err);

/* Once, with every set. Reads only the CPUs and the rows' names. */
int output_timeline_headers(struct result_output *output, const struct result *results,
                            size_t count, struct error *err);
/* One interval's metrics, or the events (without the runtime's row) of a set that has none. */
int output_timeline_sample(struct result_output *output, const struct result *result,
                           double seconds_since_start, struct error *err);
