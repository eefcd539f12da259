/* Compression for pages, pushes and spools. A zeroed struct is ready. */
#pragma once

#include "common/buffer.h"

/* zlib's tables are kept: for a small text, setting them up costs more than using them. */
struct gzip {
    struct z_stream_s *stream;
    struct buffer packed;
    bool only_frames; /* and does not compress; set it before the first use */
};

/* The result lasts until the next call. NULL when memory runs out. */
const struct buffer *gzip_pack(struct gzip *gzip, const struct buffer *plain);
/* Fills `plain`, which is empty, with no more than max_length bytes. Returns 0, -ENOMEM or
 * -EBADMSG. */
int gzip_unpack(const char *packed, size_t length, size_t max_length, struct buffer *plain);
void gzip_free(struct gzip *gzip);
