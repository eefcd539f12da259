/* The row of Prometheus's remote write protocol in the table of formats. */
#include "exporters/format/remote_write.h"
#include "exporters/push/format.h"
#include "exporters/push/policy.h"

#include <snappy-c.h>

static size_t count(const struct snapshot *snapshot, const struct sink_settings *settings)
{
    (void)settings;
    return remote_write_count(snapshot);
}

static void render(const struct snapshot *snapshot, const struct sink_settings *settings,
                   struct remote_write_stream *stream, struct buffer *out)
{
    (void)settings;
    remote_write_render(stream, snapshot, out);
}

static void compress(const struct buffer *plain, struct buffer *packed)
{
    size_t length = snappy_max_compressed_length(plain->length);

    if (!buffer_reserve(packed, length))
        return;
    packed->failed = snappy_compress(plain->data, plain->length, packed->data, &length);
    packed->length = length;
    packed->data[length] = '\0';
}

/* The specification gives up on every 4xx but 429. We keep the samples where the answer is about
 * the address or the credentials, since no receiver has judged them and a person can mend that. */
static enum push_outcome classify(const struct push_reply *reply)
{
    enum push_outcome usual = push_classify_usual(reply);
    long status = reply->status;
    bool unjudged = status <= 401 || (status >= 403 && status <= 405) || status == 407;

    return usual == PUSH_MISCONFIGURED && !unjudged ? PUSH_REFUSED : usual;
}

const struct push_format remote_write_format = {
    .dialect = DIALECT_REMOTE_WRITE,
    /* Prometheus takes a series' newest sample twice, but an older one voids the whole request. */
    .keeps_order = true,
    .count = count,
    .render = render,
    .render_end = remote_write_end,
    .record_length = remote_write_record_length,
    .headers = { "Content-Type: application/x-protobuf", "Content-Encoding: snappy",
                 "X-Prometheus-Remote-Write-Version: 0.1.0" },
    .database_headers = { "X-Scope-OrgID", "THANOS-TENANT" },
    .token_scheme = "Bearer",
    .compress = compress,
    .classify = classify,
};
