/* The formats whose records are lines of InfluxDB's protocol. */
#include "exporters/format/clustercockpit.h"
#include "exporters/format/line_protocol.h"
#include "exporters/push/format.h"
#include "exporters/push/partial_write.h"
#include "exporters/push/policy.h"

#include <string.h>

static size_t line_length(const char *bytes, size_t length)
{
    const char *newline = memchr(bytes, '\n', length);

    return newline ? (size_t)(newline - bytes) + 1 : 0;
}

static size_t count_influx(const struct snapshot *snapshot, const struct sink_settings *settings)
{
    (void)settings;
    return line_protocol_count(snapshot);
}

static void render_influx(const struct snapshot *snapshot, const struct sink_settings *settings,
                          struct remote_write_stream *stream, struct buffer *out)
{
    (void)stream;
    line_protocol_render(snapshot, settings->job_tags, out);
}

static size_t count_cockpit(const struct snapshot *snapshot, const struct sink_settings *settings)
{
    return clustercockpit_render(snapshot, settings, NULL);
}

static void render_cockpit(const struct snapshot *snapshot, const struct sink_settings *settings,
                           struct remote_write_stream *stream, struct buffer *out)
{
    (void)stream;
    clustercockpit_render(snapshot, settings, out);
}

#define LINES                                                                                      \
    .record_length = line_length, .headers = { "Content-Type: text/plain; charset=utf-8" },        \
    .classify = push_classify_silent

#define INFLUX_LINES                                                                               \
    LINES, .dialect = DIALECT_INFLUX, .count = count_influx, .render = render_influx,              \
           .count_refused = partial_write_count

/* v1 and v2 are told no precision: nanoseconds are the default, and the one that every version
 * gets right. v3 would guess. */
const struct push_format influx_v1_format = {
    INFLUX_LINES,
    .path = "/write?db",
    .token_scheme = "Token",
};

const struct push_format influx_v2_format = {
    INFLUX_LINES,
    .path = "/api/v2/write?bucket",
    .token_scheme = "Token",
};

const struct push_format influx_v3_format = {
    INFLUX_LINES,
    .path = "/api/v3/write_lp?precision=nanosecond&db",
    .token_scheme = "Bearer",
};

/* Its store discards a sample that is older than its newest buffer, and with it the rest of the
 * request, and may still answer 200. */
const struct push_format clustercockpit_format = {
    LINES,
    .dialect = DIALECT_CLUSTERCOCKPIT,
    .keeps_order = true,
    .count = count_cockpit,
    .render = render_cockpit,
    .path = "/api/write?cluster",
    .token_scheme = "Bearer",
};
