#include "agent/gpus/driver.h"

#include "agent/schedule.h"

#include <stdlib.h>

static void set_state(struct gpu_health *health, enum gpu_state state, const struct error *reason)
{
    health->state = state;
    health->late_rotations = 0;
    if (reason)
        health->reason = *reason;
}

/* The GPUs share the state of a driver that is not open. */
static void stop_watching(struct gpu_driver *driver, enum gpu_state state,
                          const struct error *reason)
{
    for (int i = 0; i < driver->count; i++) {
        gpu_watch_stop(&driver->watches[i]);
        set_state(&driver->watches[i].health, state, reason);
    }
    set_state(&driver->health, state, reason);
    driver->is_watching = false;
}

void gpu_driver_pause(struct gpu_driver *driver)
{
    stop_watching(driver, GPU_PAUSED, NULL);
    worker_stop(driver->worker);
    driver->worker = NULL;
    driver->step = DRIVER_AT_REST;
}

void gpu_driver_forget(struct gpu_driver *driver)
{
    gpu_driver_pause(driver);
    free(driver->watches);
    driver->watches = NULL;
    driver->count = 0;
    driver->is_present = false;
    driver->health = (struct gpu_health){ 0 };
}

static void want_look(struct gpu_driver *driver)
{
    driver->is_present = true;
    if (driver->step == DRIVER_AT_REST)
        driver->step = DRIVER_WANTS_LOOK;
}

void gpu_driver_wake(struct gpu_driver *driver)
{
    if (driver->health.state == GPU_PAUSED)
        stop_watching(driver, GPU_STARTING, NULL);
    driver->rotations = 0;
    want_look(driver);
}

void gpu_driver_count_rotation(struct gpu_driver *driver)
{
    if (is_turn_to_retry(++driver->rotations) &&
        (driver->is_present || gpu_driver_is_loaded(driver->os, driver->vendor)))
        want_look(driver);
}

static int start_watching(struct gpu_driver *driver, struct gpu_probes *probes, struct error *err)
{
    int rc = 0;

    if (probes->count != driver->count) {
        struct gpu_watch *watches = calloc((size_t)probes->count, sizeof *watches);

        if (!watches)
            return error_no_memory(err);
        free(driver->watches);
        driver->watches = watches;
        driver->count = probes->count;
        driver->rotations = 0; /* at boot, more may follow */
        for (int i = 0; i < driver->count; i++)
            watches[i].reading.identity = (struct gpu_identity){ i, driver->vendor };
    }
    for (int i = 0; !rc && i < driver->count; i++)
        rc = gpu_watch_start(&driver->watches[i], probes, i, err);
    return rc;
}

static void adopt_findings(struct gpu_driver *driver)
{
    struct gpu_finder *finder = driver->finder;

    if (finder->are_new) {
        finder->are_new = false;
        stop_watching(driver, GPU_MEASURING, NULL);
        driver->is_watching = !start_watching(driver, finder->probes, &finder->failure);
    }
    if (driver->is_watching)
        return;
    if (finder->failure.code == ENODEV && !driver->count)
        gpu_driver_forget(driver);
    else
        stop_watching(driver, gpu_state_after(-finder->failure.code), &finder->failure);
}

/* Opening it anew can mend that, and takes nothing from any GPU. */
static bool has_only_broken_gpus(const struct gpu_driver *driver)
{
    for (int i = 0; i < driver->count; i++)
        if (!gpu_state_is_error(driver->watches[i].health.state))
            return false;
    return true;
}

static void begin_look(struct gpu_driver *driver)
{
    if (driver->is_watching && has_only_broken_gpus(driver)) {
        for (int i = 0; i < driver->count; i++)
            gpu_watch_stop(&driver->watches[i]);
        driver->is_watching = false;
    }
    driver->finder->must_reopen = !driver->is_watching;
    driver->finder->is_done = false;
    driver->step = DRIVER_LOOKS;
    worker_ask(driver->worker, 0);
}

static void tend_finder(struct gpu_driver *driver)
{
    struct error err;

    if (driver->step == DRIVER_AT_REST)
        return;
    if (!driver->worker &&
        gpu_finder_start(driver->os, driver->vendor, &driver->finder, &driver->worker, &err)) {
        stop_watching(driver, GPU_FAILED, &err);
        driver->step = DRIVER_AT_REST;
        return;
    }
    if (worker_claim(driver->worker) == WORKER_BUSY)
        return;
    if (driver->step == DRIVER_LOOKS && driver->finder->is_done) {
        driver->step = DRIVER_AT_REST;
        adopt_findings(driver);
    } else {
        begin_look(driver);
    }
}

static bool is_opening(const struct gpu_driver *driver)
{
    return driver->step != DRIVER_AT_REST && !driver->is_watching;
}

bool gpu_driver_tend(struct gpu_driver *driver, const struct config *config, int64_t at_ns)
{
    tend_finder(driver);

    bool has_more_to_do = is_opening(driver);
    for (int i = 0; i < driver->count; i++)
        has_more_to_do |= gpu_watch_tend(&driver->watches[i], config, at_ns);
    return has_more_to_do;
}

void gpu_driver_collect(struct gpu_driver *driver)
{
    bool is_awaited = is_opening(driver) && !gpu_state_is_error(driver->health.state);

    if (is_awaited)
        gpu_health_miss(&driver->health);
    for (int i = 0; i < driver->count; i++) {
        struct gpu_watch *watch = &driver->watches[i];

        if (is_awaited && !gpu_state_is_error(watch->health.state))
            gpu_health_miss(&watch->health);
        gpu_watch_collect(watch);
    }
}
