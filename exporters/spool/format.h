/* The bytes of one spool file, as docs/operations.md describes them. */
#pragma once

#include "common/buffer.h"
#include "exporters/format/gzip.h"

enum { SPOOL_FORMAT = 2, SPOOL_HEADER_BYTES = 40, SPOOL_MAX_BYTES = 64 << 20 };

/* One rotation. */
struct spool_record {
    uint32_t dialect, points;
    int64_t running_ns; /* how long the spool had been in use; 0 if the file does not tell */
    size_t length;
    const char *bytes; /* `points` records of the dialect, not compressed */
};

void spool_encode(const struct spool_record *record, struct gzip *gzip,
                  struct buffer *out); /* replaces `out` */
/* Reads a whole file of any format up to ours. record->bytes then points into `plain`. Returns 0,
 * -ENOMEM, -EBADMSG for damage or -ENOTSUP for a later format. */
int spool_decode(const char *file, size_t length, struct spool_record *record,
                 struct buffer *plain);
/* The same for a file's start alone. It leaves record->bytes NULL. */
int spool_decode_header(const char *file, size_t length, struct spool_record *record);
