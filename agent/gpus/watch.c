#include "agent/gpus/watch.h"

#include "common/log.h"

#include <stdio.h>

/* A driver is often slow for a moment, above all while it or a job starts. */
enum { TOLERATED_LATE_ROTATIONS = 2 };

void gpu_health_miss(struct gpu_health *health)
{
    if (++health->late_rotations <= TOLERATED_LATE_ROTATIONS && health->state == GPU_STARTING)
        return;
    health->state = GPU_LATE;
    error_record(&health->reason, ETIMEDOUT, "the driver has not answered in time");
}

void gpu_health_log(struct gpu_health *health, const char *subject)
{
    if (health->state == GPU_LATE && health->late_rotations <= TOLERATED_LATE_ROTATIONS)
        return;
    if (gpu_state_is_fault(health->state) && !health->fault_is_logged) {
        log_warning("%s: %s: %s", subject, gpu_state_name(health->state),
                    error_text(&health->reason));
        health->fault_is_logged = true;
    } else if (health->state == GPU_MEASURING && health->fault_is_logged) {
        log_info("%s: measuring again", subject);
        health->fault_is_logged = false;
    }
}

int gpu_watch_start(struct gpu_watch *watch, struct gpu_probes *probes, int index,
                    struct error *err)
{
    watch->step = WATCH_NEEDS_BASELINE;
    watch->health.state = GPU_STARTING;
    watch->health.late_rotations = 0;
    return gpu_probe_start(probes, index, &watch->probe, &watch->worker, err);
}

void gpu_watch_stop(struct gpu_watch *watch)
{
    worker_stop(watch->worker);
    watch->worker = NULL;
}

static void ask(struct gpu_watch *watch, const struct config *config, int64_t at_ns)
{
    struct gpu_probe *probe = watch->probe;

    probe->wanted = GPU_ALL_COUNTERS & ~(config->gpus.gpm ? 0 : GPU_AVERAGES);
    probe->wants_users = config->jobs.enabled;
    snprintf(probe->proc_root, sizeof probe->proc_root, "%s", config->jobs.proc_root);
    snprintf(probe->pbs_prefix, sizeof probe->pbs_prefix, "%s", config->jobs.pbs_prefix);
    worker_ask(watch->worker, at_ns);
}

static void adopt_reading(struct gpu_watch *watch)
{
    const struct gpu_identity known = watch->reading.identity;

    watch->reading = watch->probe->reading;
    if (!*watch->reading.identity.name && gpu_state_is_fault(watch->reading.state))
        watch->reading.identity = known; /* which says where to look for it */
    watch->health.state = watch->reading.state;
    watch->health.reason = watch->reading.reason;
    watch->step = WATCH_READY;
}

bool gpu_watch_tend(struct gpu_watch *watch, const struct config *config, int64_t at_ns)
{
    if (!watch->worker || watch->step == WATCH_ASKED)
        return false;
    if (worker_claim(watch->worker) == WORKER_BUSY)
        return true;
    if (watch->step == WATCH_TAKES_BASELINE && !watch->probe->needs_baseline) {
        if (watch->health.state == GPU_STARTING)
            adopt_reading(watch);
        watch->step = WATCH_READY;
    }

    bool is_ready = watch->step == WATCH_READY;
    watch->probe->needs_baseline = !is_ready;
    watch->step = is_ready ? WATCH_ASKED : WATCH_TAKES_BASELINE;
    ask(watch, config, is_ready ? at_ns : 0);
    return !is_ready;
}

void gpu_watch_interrupt(struct gpu_watch *watch)
{
    if (watch->step == WATCH_ASKED)
        watch->step = WATCH_NEEDS_BASELINE;
}

void gpu_watch_collect(struct gpu_watch *watch)
{
    if (!watch->worker)
        return;
    if (worker_claim(watch->worker) == WORKER_FRESH) {
        adopt_reading(watch);
        watch->health.late_rotations = 0;
    } else {
        gpu_health_miss(&watch->health);
        watch->step = WATCH_NEEDS_BASELINE;
    }
}
