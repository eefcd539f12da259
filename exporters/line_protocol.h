/* A snapshot in InfluxDB's line protocol: one point, that is one line, for each subject. */
#pragma once

#include "common/buffer.h"
#include "common/snapshot.h"

/* Replaces the buffer's contents and reuses its memory. Unknown values, and points that have
 * no others, are left out. Returns 0 or -ENOMEM. */
int line_protocol_render(const struct snapshot *snapshot, struct buffer *out);
/* How many lines that gives. */
size_t line_protocol_count(const struct snapshot *snapshot);
/* Adds ",key=value" with the value made safe, or nothing for an empty value. */
void line_protocol_add_tag(struct buffer *out, const struct label *tag);
