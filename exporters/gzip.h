/* Compression for pages and pushes. A zeroed struct is ready. */
#pragma once

#include "common/buffer.h"

/* zlib's tables are kept: for a small text, setting them up costs more than using them. */
struct gzip {
    struct z_stream_s *stream;
    struct buffer packed;
};

/* The result lasts until the next call. NULL when memory runs out. */
const struct buffer *gzip_pack(struct gzip *gzip, const struct buffer *plain);
void gzip_free(struct gzip *gzip);
