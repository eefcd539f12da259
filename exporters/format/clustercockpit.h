/* A snapshot in the line protocol of ClusterCockpit's metric store: one line for each value. */
#pragma once

#include "common/buffer.h"
#include "common/endpoints.h"
#include "common/snapshot/snapshot.h"

/* Appends to the buffer, unless it is NULL, and returns the number of lines. */
size_t clustercockpit_render(const struct snapshot *snapshot, const struct sink_settings *settings,
                             struct buffer *out);
/* What a metric's `from` has before this family's name, or NULL if the family cannot be sent. */
const char *clustercockpit_prefix(const struct family *family);

/* A `from` that is no series, but follows from the host's. */
#define CLUSTERCOCKPIT_USED_MEMORY "host_memory_used_bytes"
