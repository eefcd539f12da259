/* The bytes of one spool file, as docs/operations.md describes them. */
#pragma once

#include "common/buffer.h"

enum { SPOOL_FORMAT = 1, SPOOL_HEADER_BYTES = 40, SPOOL_MAX_LINE_BYTES = 64 << 20 };

struct spool_record {
    uint32_t dialect, points;
    int64_t wall_ns;
    size_t length;
    const char *lines; /* `points` records of the dialect */
};

void spool_encode(const struct spool_record *record, struct buffer *out); /* replaces `out` */
/* Reads a whole file, into which record->lines then points. Returns 0, -EBADMSG for damage or
 * -ENOTSUP for a later format. */
int spool_decode(const char *bytes, size_t length, struct spool_record *record);
/* The same for a file's start alone. It leaves record->lines NULL. */
int spool_decode_header(const char *bytes, size_t length, struct spool_record *record);
