#include "exporters/spool/format.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <zlib.h>

#define MAGIC "HPMSPOOL"
#define LONGEST_RUN_NS (INT64_MAX / 4) /* so that no sum of times overflows */

/* Its body is not compressed, and its time is the wall clock's, which says nothing certain of age.
 */
enum { FIRST_FORMAT = 1 };

/* Little-endian. */
struct header {
    char magic[8];
    uint32_t format, dialect;
    uint64_t running_ns;
    uint32_t points, length, body_crc, header_crc;
};

_Static_assert(sizeof(struct header) == SPOOL_HEADER_BYTES, "the header has no padding");

static uint32_t checksum(const void *bytes, size_t length)
{
    return htole32((uint32_t)crc32(0, bytes, (uInt)length));
}

void spool_encode(const struct spool_record *record, struct gzip *gzip, struct buffer *out)
{
    const struct buffer *body =
        gzip_pack(gzip, &(struct buffer){ (char *)record->bytes, record->length });

    buffer_truncate(out, 0);
    if (!body) {
        out->failed = true;
        return;
    }

    struct header header = { .format = htole32(SPOOL_FORMAT),
                             .dialect = htole32(record->dialect),
                             .running_ns = htole64((uint64_t)record->running_ns),
                             .points = htole32(record->points),
                             .length = htole32((uint32_t)record->length),
                             .body_crc = checksum(body->data, body->length) };
    memcpy(header.magic, MAGIC, sizeof header.magic);
    header.header_crc = checksum(&header, offsetof(struct header, header_crc));
    buffer_append(out, &header, sizeof header);
    buffer_append(out, body->data, body->length);
}

int spool_decode_header(const char *file, size_t length, struct spool_record *record)
{
    struct header header;

    if (length < sizeof header)
        return -EBADMSG;
    memcpy(&header, file, sizeof header);
    if (memcmp(header.magic, MAGIC, sizeof header.magic) != 0 ||
        header.header_crc != checksum(&header, offsetof(struct header, header_crc)))
        return -EBADMSG;

    uint32_t format = le32toh(header.format);
    if (format < FIRST_FORMAT || format > SPOOL_FORMAT)
        return -ENOTSUP;

    uint64_t running_ns = format == FIRST_FORMAT ? 0 : le64toh(header.running_ns);
    *record = (struct spool_record){ .dialect = le32toh(header.dialect),
                                     .points = le32toh(header.points),
                                     .running_ns = (int64_t)running_ns,
                                     .length = le32toh(header.length) };
    if (!record->points || record->points > record->length || record->length > SPOOL_MAX_BYTES ||
        running_ns > LONGEST_RUN_NS)
        return -EBADMSG;
    return 0;
}

int spool_decode(const char *file, size_t length, struct spool_record *record, struct buffer *plain)
{
    struct header header;
    int rc = spool_decode_header(file, length, record);

    if (rc)
        return rc;
    memcpy(&header, file, sizeof header);

    const char *body = file + sizeof header;
    size_t body_length = length - sizeof header;
    if (header.body_crc != checksum(body, body_length))
        return -EBADMSG;
    buffer_truncate(plain, 0);
    if (le32toh(header.format) == FIRST_FORMAT)
        buffer_append(plain, body, body_length);
    else
        rc = gzip_unpack(body, body_length, record->length, plain);
    record->bytes = plain->data;
    if (rc || plain->failed)
        return rc ? rc : -ENOMEM;
    return plain->length == record->length ? 0 : -EBADMSG;
}
