/* A snapshot in the line protocol of ClusterCockpit's metric store: one line for each value. */
#pragma once

#include "common/buffer.h"
#include "common/endpoints.h"
#include "common/snapshot.h"

/* Replaces the buffer's contents, unless it is NULL, and returns the number of lines. */
size_t clustercockpit_render(const struct snapshot *snapshot, const struct sink_settings *settings,
                             struct buffer *out);
/* Whether a metric's `from` may name this family. */
bool clustercockpit_takes(const struct family *family);
