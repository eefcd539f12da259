/* Where snapshots go: plain settings that the config fills and the exporters obey. */
#pragma once

#include "common/base.h"

struct listen_address {
    bool enabled;     /* false: serve nothing, and ignore the rest */
    const char *host; /* a name, or an IPv4 or IPv6 address without brackets */
    uint16_t port;    /* 0 picks a free one */
};

enum sink_api { SINK_API_V1 };

/* A database to push to. None of the text is secret. */
struct sink_settings {
    const char *name; /* for logs and the label "sink"; differs between the sinks of a config */
    const char *url;  /* http or https, without credentials, a query or a final slash */
    enum sink_api api;
    const char *database;
    const char *retention_policy; /* NULL: the database's default */
    int64_t timeout_ns;           /* of one request */
    int64_t spread_ns;            /* each host delays its pushes by its own share of this */
    size_t queue_bytes;           /* what may wait, besides the batch that is being sent */
    size_t batch_points;          /* the most in one request */
};
