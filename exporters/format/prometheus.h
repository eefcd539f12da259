/* A snapshot in Prometheus's text format 0.0.4. */
#pragma once

#include "common/buffer.h"
#include "common/snapshot/snapshot.h"

#define PROMETHEUS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Replaces the buffer's contents and reuses its memory. Unknown values, and families that have
 * no others, are left out. Returns 0 or -ENOMEM. */
int prometheus_render(const struct snapshot *snapshot, struct buffer *out);
