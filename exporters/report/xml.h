/* Reports as one XML document with LIKWID's elements, and their metrics beside the events. */
#pragma once

#include "common/buffer.h"
#include "exporters/report/report.h"

/* Numbers read as in the tables. Appends; a lack of memory shows in out->failed. */
void xml_reports(const struct report_info *info, const struct report *reports, size_t count,
                 struct buffer *out);
