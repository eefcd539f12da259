/* The bytes of a spool. A spool is a folder, locked with flock while it is in use. Each rotation is
 * written as "draft", and renamed to a rising number of 18 digits and ".spool". Other files are
 * ignored. Numbers are little-endian, and checksums are zlib's CRC-32.
 *
 *   Offset  Bytes  Format 2
 *        0      8  "HPMSPOOL"
 *        8      4  the format's number
 *       12      4  the dialect: 0 for InfluxDB's, 1 for ClusterCockpit's, 2 for remote write
 *       16      8  for how many nanoseconds agents had run with this backlog when the rotation came
 *       24      4  the number of points
 *       28      4  their length in bytes before compression, at most 64 MiB
 *       32      4  the checksum of the bytes from 40 on
 *       36      4  the checksum of the 36 bytes before it
 *       40         the points, with gzip
 *
 * Later formats keep the fields at 0, 8 and 36. In format 1 the points are not compressed, and
 * offset 16 has the rotation's end in nanoseconds since 1970. Such points start to age when the
 * agent finds them.
 *
 * The file "sink" (label.h) has the count of dropped points in 8 bytes, and then six numbers of
 * 4 bytes: the dialect; 0; the checksums of the sink's name, of that name from its first colon, of
 * the database and of the url. Two numbers of 2 bytes follow: the label's format, which is 1; and 1
 * if the server is VictoriaMetrics, else 0. The last 4 bytes are the checksum of all that. */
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
