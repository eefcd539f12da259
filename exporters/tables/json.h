/* Results as one JSON document with LIKWID's keys. */
#pragma once

#include "common/buffer.h"
#include "exporters/tables/result.h"

/* A set's key holds its name again or, for regions, each tag. Unknown is null. A key that is taken
 * becomes "KEY (2)", "KEY (3)" and so on. Appends; a lack of memory shows in out->failed. */
void jsonify_results(const struct result_info *info, const struct result_table *results,
                     size_t count, struct buffer *out);
