/* A host collector: one file that reads some of /proc or /sys, and one entry in table.c. It runs on
 * a worker's thread, keeps nothing in globals, and knows nothing of layouts: it emits values, and
 * series come and go with what it emits. */
#pragma once

#include "common/error.h"
#include "common/os/system_ops.h"
#include "common/snapshot/snapshot.h"

enum { HOST_MAX_LABELS = 3, HOST_MAX_COLLECTORS = 32, HOST_MAX_KEPT = 8 };

struct host_metric {
    struct family family;                /* of a scope that only host collectors use */
    const char *labels[HOST_MAX_LABELS]; /* their keys */
};

struct host_probe;

/* Both functions return 0 or -errno. -ENOENT means that the node has no such source, which is no
 * failure; nor is emitting nothing. What was emitted before another error still counts. */
struct host_collector {
    const char *name; /* in the config, and as a label */
    const struct host_metric *metrics;
    size_t metric_count;
    /* Optional. Finds the devices, and keeps them in the probe's arena and state, which are empty.
     * It runs first, once a minute, and again at once when `read` gives -ENOENT or -ENODEV. */
    int (*discover)(struct host_probe *probe);
    /* Emits the same series in the same order, and does not allocate, while the node is steady. */
    int (*read)(struct host_probe *probe);
    /* For a collector that asks a device or a driver, and so may hang: it gets a thread of its own,
     * once one of these folders has an entry. The others share one thread. */
    const char *device_folders[3];
};

extern const struct host_collector *const host_collectors[];
extern const size_t host_collector_count;

/* What the site has set. A device's pattern is one of the shell's. */
struct host_options {
    const char *proc_root, *sys_root;
    struct names include_devices, exclude_devices;
    bool per_cpu; /* the series that there is one of for each CPU */
};

/* What a collector emitted in one reading. */
struct host_samples {
    struct buffer keys;   /* for each: its metric's index as a byte, then each label and a NUL */
    struct buffer values; /* for each: a double */
};

/* One collector at work. Zero it, and set the first three. */
struct host_probe {
    const struct host_collector *collector;
    const struct system_ops *os;
    const struct host_options *options;

    struct arena arena;         /* the collector's, until the next discovery */
    void *state;                /* the same */
    double kept[HOST_MAX_KEPT]; /* the collector's, for good */
    struct buffer history;      /* the same */

    /* Of the last host_probe_run(). */
    struct host_samples samples;
    int result;       /* 0, -ENOENT for a source that is absent, or the failure */
    struct error err; /* of a failure: the collector's own, or else about the last file */
    int64_t duration_ns;

    /* Private. */
    int64_t discover_at_ns;
    struct buffer path, text;
    int read_result;
};

/* For collectors. A path is a format, and starts with /proc or /sys, which stand for the roots. */

/* The text may be cut up, and lasts until the next read. */
int host_probe_read(struct host_probe *probe, char **text, const char *path, ...) PRINTF_LIKE(3, 4);
/* A file that holds one decimal number. After a failure the number is NaN. */
int host_probe_number(struct host_probe *probe, double *number, const char *path, ...)
    PRINTF_LIKE(3, 4);
/* Sorted, and in the probe's arena: for `discover`. After a failure there are no names. */
int host_probe_list(struct host_probe *probe, struct names *names, const char *path, ...)
    PRINTF_LIKE(3, 4);
/* Whether to export a device, given the collector's own choice and the site's patterns. */
bool host_probe_wants(const struct host_probe *probe, const char *device, bool by_default);
/* Takes a value for each label of the metric, or NULL for none. NaN keeps the series' place. */
void host_emit(struct host_probe *probe, size_t metric, const char *const *labels, double value);
#define HOST_LABELS(...) ((const char *const[HOST_MAX_LABELS]){ __VA_ARGS__ })

/* The next line, cut off in place, or NULL. */
char *host_next_line(char **cursor);
/* The next word as a decimal number with an optional sign and fraction. NaN for any other word. */
double host_next_number(char **cursor);

/* For their user. */

/* Takes one reading. An absent source is looked for once a minute, and costs nothing in between. */
void host_probe_run(struct host_probe *probe);
bool host_probe_is_due(const struct host_probe *probe, int64_t at_ns);
/* Has the next run discover them anew. */
void host_probe_forget_devices(struct host_probe *probe);
/* Whether one of the collector's device_folders has an entry. This asks no device. */
bool host_probe_has_devices(struct host_probe *probe);
/* Frees all. The next run starts afresh. */
void host_probe_reset(struct host_probe *probe);

#define HOST_DISCOVER_EVERY_NS (60 * NS_PER_S)
