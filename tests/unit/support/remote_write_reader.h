/* Reads the samples of a WriteRequest, by the schema in the remote write specification. */
#pragma once

#include "test.h"

#include "common/buffer.h"

#include <inttypes.h>

struct message {
    const unsigned char *at, *end;
};

static inline uint64_t read_varint(struct message *message)
{
    uint64_t number = 0;

    for (int shift = 0;; shift += 7) {
        ck_assert(message->at < message->end);
        number |= (uint64_t)(*message->at & 0x7f) << shift;
        if (*message->at++ < 0x80)
            return number;
    }
}

static inline struct message read_field(struct message *outer, unsigned number)
{
    ck_assert_uint_eq(read_varint(outer), number << 3 | 2);

    uint64_t length = read_varint(outer);
    ck_assert(length <= (uint64_t)(outer->end - outer->at));
    outer->at += length;
    return (struct message){ outer->at - length, outer->at };
}

static inline void describe_sample(struct message sample, struct buffer *text)
{
    uint64_t bits = 0;
    double value;

    ck_assert_uint_eq(read_varint(&sample), 1 << 3 | 1);
    for (int i = 0; i < 8; i++)
        bits |= (uint64_t)*sample.at++ << 8 * i;
    memcpy(&value, &bits, sizeof value);
    if (bits == 0x7ff0000000000002)
        buffer_add(text, "stale");
    else
        buffer_printf(text, "%g", value);
    ck_assert_uint_eq(read_varint(&sample), 2 << 3);
    buffer_printf(text, " @%" PRIu64 "\n", read_varint(&sample));
    ck_assert(sample.at == sample.end);
}

/* Replaces the text with a line for each sample: "NAME=VALUE NAME=VALUE 1.5 @TIME". */
static inline const char *describe_request(const struct buffer *request, struct buffer *text)
{
    const unsigned char *bytes = (const unsigned char *)buffer_text(request);

    buffer_truncate(text, 0);
    for (struct message all = { bytes, bytes + request->length }; all.at < all.end;) {
        struct message series = read_field(&all, 1);

        while (*series.at >> 3 == 1) {
            struct message label = read_field(&series, 1);
            struct message name = read_field(&label, 1), value = read_field(&label, 2);

            ck_assert(label.at == label.end);
            buffer_printf(text, "%.*s=%.*s ", (int)(name.end - name.at), (const char *)name.at,
                          (int)(value.end - value.at), (const char *)value.at);
        }
        describe_sample(read_field(&series, 2), text);
        ck_assert(series.at == series.end);
    }
    return buffer_text(text);
}
