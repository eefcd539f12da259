/* LIKWID's timeline lines. Each appends; a lack of memory shows in out->failed. */
#pragma once

#include "common/buffer.h"
#include "exporters/tables/result.h"

struct timeline_style {
    const char *prefix; /* of every line */
    char separator;
};

/* The CPUs, then a line for each result that names its values. */
void timeline_headers(const struct timeline_style *style, const struct result_table *results,
                      size_t count, struct buffer *out);
/* The metrics, or the events of a result that has none. Unknown is "nan", so that every field
 * still reads as a number. */
void timeline_sample(const struct timeline_style *style, const struct result_table *result,
                     double seconds, struct buffer *out);
