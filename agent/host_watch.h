/* Runs the host collectors on workers, and knows how each fares. It outlives meters and configs,
 * so that a reload neither waits for a hung collector nor leaves another thread hanging. */
#pragma once

#include "collectors/host/collector.h"
#include "config/config.h"

enum collector_state {
    COLLECTOR_OFF,
    COLLECTOR_ABSENT,
    COLLECTOR_STARTING,
    COLLECTOR_OK,
    COLLECTOR_FAILED,
    COLLECTOR_LATE,
};

struct collector_health {
    enum collector_state state;
    struct error reason; /* why it failed or is late */
    double seconds;      /* that its reading took; NaN without one */
    /* NULL without a reading. Valid from host_watch_collect() until the next call of another. */
    const struct host_samples *samples;

    /* Private. */
    int64_t late_since_ns;
    bool has_complained;
};

/* The arrays go by host_collectors. Zero it and set the host. */
struct host_watch {
    const struct system_ops *os;
    struct collector_health health[HOST_MAX_COLLECTORS];
    struct error root_fault; /* of the settings; its code is 0 without one, or once it is logged */

    /* Private. */
    const struct host_settings *settings;
    struct lane {
        struct worker *worker;
        struct lane_state *state;
        bool is_configured;
    } lanes[HOST_MAX_COLLECTORS]; /* a shared one is in the place of its first collector */
    struct host_probe scout;      /* looks for the devices of the collectors that have no thread */
    int64_t look_at_ns;
};

/* Refuses the name of a collector that does not exist. */
int host_watch_check(const struct host_settings *settings, struct error *err);
/* Borrows the settings, which count from the next host_watch_ask() on. */
void host_watch_configure(struct host_watch *watch, const struct host_settings *settings);
void host_watch_close(struct host_watch *watch);

/* Has the collectors read at that time. Once a minute it looks for new drivers. */
void host_watch_ask(struct host_watch *watch, int64_t at_ns);
/* Brings `health` up to date with what has been read. It waits for nothing. */
void host_watch_collect(struct host_watch *watch);
/* Logs lasting failures and recoveries, each once. */
void host_watch_log(struct host_watch *watch);
/* For commands: asks, waits for a few seconds at most, and collects. */
void host_watch_survey(struct host_watch *watch);

bool collector_is_in_trouble(const struct collector_health *health); /* and so has a reason */
const char *collector_state_name(enum collector_state state);
