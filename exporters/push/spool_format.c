#include "exporters/push/spool_format.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <zlib.h>

#define MAGIC "HPMSPOOL"

/* Little-endian. */
struct header {
    char magic[8];
    uint32_t format, dialect;
    uint64_t wall_ns;
    uint32_t points, length, lines_crc, header_crc;
};

_Static_assert(sizeof(struct header) == SPOOL_HEADER_BYTES, "the header has no padding");

static uint32_t checksum(const void *bytes, size_t length)
{
    return htole32((uint32_t)crc32(0, bytes, (uInt)length));
}

void spool_encode(const struct spool_record *record, struct buffer *out)
{
    struct header header = { .format = htole32(SPOOL_FORMAT),
                             .dialect = htole32(record->dialect),
                             .wall_ns = htole64((uint64_t)record->wall_ns),
                             .points = htole32(record->points),
                             .length = htole32((uint32_t)record->length),
                             .lines_crc = checksum(record->lines, record->length) };

    memcpy(header.magic, MAGIC, sizeof header.magic);
    header.header_crc = checksum(&header, offsetof(struct header, header_crc));
    buffer_truncate(out, 0);
    buffer_append(out, &header, sizeof header);
    buffer_append(out, record->lines, record->length);
}

int spool_decode_header(const char *bytes, size_t length, struct spool_record *record)
{
    struct header header;

    if (length < sizeof header)
        return -EBADMSG;
    memcpy(&header, bytes, sizeof header);
    if (memcmp(header.magic, MAGIC, sizeof header.magic) != 0 ||
        header.header_crc != checksum(&header, offsetof(struct header, header_crc)))
        return -EBADMSG;
    if (le32toh(header.format) != SPOOL_FORMAT)
        return -ENOTSUP;
    *record = (struct spool_record){ .dialect = le32toh(header.dialect),
                                     .points = le32toh(header.points),
                                     .wall_ns = (int64_t)le64toh(header.wall_ns),
                                     .length = le32toh(header.length) };
    if (!record->points || record->points > record->length || record->length > SPOOL_MAX_LINE_BYTES)
        return -EBADMSG;
    return 0;
}

int spool_decode(const char *bytes, size_t length, struct spool_record *record)
{
    struct header header;
    int rc = spool_decode_header(bytes, length, record);

    if (rc)
        return rc;
    memcpy(&header, bytes, sizeof header);

    const char *lines = bytes + sizeof header;
    if (length - sizeof header != record->length ||
        header.lines_crc != checksum(lines, record->length))
        return -EBADMSG;
    record->lines = lines;
    return 0;
}
