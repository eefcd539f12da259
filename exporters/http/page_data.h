/* A snapshot and its overview as the JSON that the node page reads. README.md has its form. */
#pragma once

#include "common/buffer.h"
#include "common/snapshot/snapshot.h"

/* Replaces the buffer's contents. Returns 0 or -ENOMEM. */
int page_data_render(const struct snapshot *snapshot, struct buffer *out);
