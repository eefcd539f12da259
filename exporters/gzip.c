#include "exporters/gzip.h"

#include <stdlib.h>
#include <zlib.h>

static z_stream *new_stream(void)
{
    enum { GZIP_FRAMING = 16, MEMORY_LEVEL = 8 };
    z_stream *stream = calloc(1, sizeof *stream);

    if (stream && deflateInit2(stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + GZIP_FRAMING,
                               MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK)
        return stream;
    free(stream);
    return NULL;
}

const struct buffer *gzip_pack(struct gzip *gzip, const struct buffer *plain)
{
    if (!gzip->stream && !(gzip->stream = new_stream()))
        return NULL;

    z_stream *stream = gzip->stream;
    int rc = deflateReset(stream);

    stream->next_in = (Bytef *)buffer_text(plain);
    stream->avail_in = (uInt)plain->length;
    buffer_truncate(&gzip->packed, 0);
    while (rc == Z_OK) {
        Bytef piece[16384];

        stream->next_out = piece;
        stream->avail_out = sizeof piece;
        rc = deflate(stream, Z_FINISH);
        buffer_append(&gzip->packed, piece, sizeof piece - stream->avail_out);
    }
    return rc == Z_STREAM_END && !gzip->packed.failed ? &gzip->packed : NULL;
}

void gzip_free(struct gzip *gzip)
{
    if (gzip->stream)
        deflateEnd(gzip->stream);
    free(gzip->stream);
    buffer_free(&gzip->packed);
    *gzip = (struct gzip){ 0 };
}
