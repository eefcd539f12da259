/* Where snapshots go: plain settings that the config fills and the exporters obey. */
#pragma once

#include "common/address_range.h"
#include "common/arena.h"

enum { LISTEN_MAX_CONNECTIONS = 1024 };

/* Who is served on this node, besides root, the agent's user and system accounts. */
struct local_access {
    bool all;
    struct names users; /* names or uids */
    struct names groups;
};

/* The endpoint. None of the text is secret. */
struct listen_address {
    bool enabled;     /* false: serve nothing, and ignore the rest */
    const char *host; /* a name, or an IPv4 or IPv6 address without brackets */
    uint16_t port;    /* 0 picks a free one */
    size_t max_connections;
    int64_t request_timeout_ns;
    bool gzip;

    struct address_ranges allow;      /* none: every address */
    struct local_access local;        /* counts only without a password or client certificates */
    const char *cert_file, *key_file; /* NULL: no TLS */
    const char *client_ca_file;       /* NULL: clients need no certificate */
    const char *username, *password_file; /* NULL: clients need no password */

    const struct addrinfo *resolved; /* by listener_resolve(); NULL: listening does that */
};

enum sink_api {
    SINK_API_V1,
    SINK_API_V2,
    SINK_API_V3,
    SINK_API_CLUSTERCOCKPIT,
    SINK_API_REMOTE_WRITE
};

/* One of our gauges under ClusterCockpit's name for it. */
struct sink_metric {
    const char *name, *from;
    double scale;
    const char *origin; /* "FILE:LINE"; NULL for a default */
};

struct sink_metrics {
    const struct sink_metric *items;
    size_t count;
};

/* A database to push to. None of the text is secret. */
struct sink_settings {
    const char *name; /* for logs and the label "sink"; differs between the sinks of a config */
    const char *url;  /* http or https, without credentials, a query or a final slash */
    enum sink_api api;
    const char *database;         /* or the bucket, cluster or tenant; a tenant may be NULL */
    const char *org;              /* v2's; may be NULL */
    const char *retention_policy; /* NULL: the database's default */
    int64_t timeout_ns;           /* of one request */
    int64_t spread_ns;            /* each host delays its pushes by its own share of this */
    size_t queue_bytes;           /* what may wait, besides the batch that is being sent */
    size_t batch_points;          /* the most in one request */

    const char *token_file, *username, *password_file, *ca_file; /* each may be NULL */
    bool gzip;
    const char *spool_dir; /* NULL: none. In a config, NULL is the default one and "" is none. */
    size_t spool_bytes;
    int64_t max_age_ns;          /* of unsent data; 0: any */
    size_t backlog_rate;         /* in bytes a second; 0: any */
    bool backlog_rate_is_fixed;  /* or else it rises with what the node sends */
    struct sink_metrics metrics; /* ClusterCockpit's */
    const char *hostname;        /* the same: a name, "full", or NULL to cut off the domain */
    bool job_tags;               /* InfluxDB's: a job's id and user are tags, and not fields */
    bool job_tags_is_fixed;      /* or else VictoriaMetrics gets tags in any case */

    const char *entry; /* all keys and values as the config has them, for telling a change */
    struct shared_arena *memory; /* holds the texts and metrics; NULL if they are static */
};
