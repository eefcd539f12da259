/* The measuring thread's side of one GPU. */
#pragma once

#include "agent/gpus/probes.h"
#include "config/config.h"

/* A state that lasts, and what the log last said of it. */
struct gpu_health {
    enum gpu_state state;
    struct error reason; /* for a fault */
    unsigned late_rotations;
    bool fault_is_logged;
};

/* Takes note of a rotation that ended without an answer. */
void gpu_health_miss(struct gpu_health *health);
/* Logs a fault once, and then its end. */
void gpu_health_log(struct gpu_health *health, const char *subject);

struct gpu_watch {
    struct gpu_health health;
    struct gpu_reading reading; /* the last that came; the health says whether it is current */

    /* Private. */
    struct worker *worker; /* NULL: stopped */
    struct gpu_probe *probe;
    enum { WATCH_NEEDS_BASELINE, WATCH_TAKES_BASELINE, WATCH_READY, WATCH_ASKED } step;
};

int gpu_watch_start(struct gpu_watch *watch, struct gpu_probes *probes, int index,
                    struct error *err);
void gpu_watch_stop(struct gpu_watch *watch);

/* Works towards a reading at that time, for which an earlier sample must be there. Returns true if
 * it has to be called again for that. */
bool gpu_watch_tend(struct gpu_watch *watch, const struct config *config, int64_t at_ns);
/* Lets the next gpu_watch_tend() set another time, and begin anew. */
void gpu_watch_interrupt(struct gpu_watch *watch);
/* As the rotation ends. */
void gpu_watch_collect(struct gpu_watch *watch);
