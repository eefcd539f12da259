/* A snapshot in Prometheus's remote write protocol 1.0, before compression. A record is one sample
 * with its labels, as a field `timeseries` of a WriteRequest, so any run of records is a request.
 */
#pragma once

#include "common/buffer.h"
#include "common/snapshot/snapshot.h"

/* What one receiver was last given. A zeroed stream is new. */
struct remote_write_stream {
    struct buffer live; /* the records of the series that have not ended */
    int64_t time_ms;
};

/* Without the stale markers, which depend on the stream. */
size_t remote_write_count(const struct snapshot *snapshot);
/* Fills the empty `out` with the snapshot's samples, and a stale marker for each series that the
 * previous snapshot had and this one lacks. */
void remote_write_render(struct remote_write_stream *stream, const struct snapshot *snapshot,
                         struct buffer *out);
/* Fills the empty `out` with a stale marker for every series. */
void remote_write_end(struct remote_write_stream *stream, int64_t wall_ns, struct buffer *out);
void remote_write_free(struct remote_write_stream *stream); /* leaves it new */

/* The length of the first record, or 0 if the bytes do not start with a whole one. */
size_t remote_write_record_length(const char *bytes, size_t length);
