/* Results as one XML document with LIKWID's elements, and their metrics beside the events. */
#pragma once

#include "common/buffer.h"
#include "exporters/tables/result.h"

/* Numbers read as in the tables. Appends; a lack of memory shows in out->failed. */
void xml_results(const struct result_info *info, const struct result_table *results, size_t count,
                 struct buffer *out);
