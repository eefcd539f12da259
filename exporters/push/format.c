#include "exporters/push/format.h"

static const struct push_format *const formats[] = {
    [SINK_API_V1] = &influx_v1_format,
    [SINK_API_V2] = &influx_v2_format,
    [SINK_API_V3] = &influx_v3_format,
    [SINK_API_CLUSTERCOCKPIT] = &clustercockpit_format,
    [SINK_API_REMOTE_WRITE] = &remote_write_format,
};

const struct push_format *push_format_of(const struct sink_settings *settings)
{
    return formats[settings->api];
}

size_t push_count_records(const struct push_format *format, const char *bytes, size_t length)
{
    size_t count = 0;

    for (size_t at = 0, size; at < length; at += size, count++)
        if (!(size = format->record_length(bytes + at, length - at)))
            return 0;
    return count;
}
