#include "agent/gpus/gpus.h"

#include "common/log.h"

#include <stdio.h>
#include <sys/param.h>

#define FIRST_PATIENCE_NS (10 * NS_PER_MS)
#define FOR_EACH_DRIVER(driver, gpus)                                                              \
    for (__typeof__(*(gpus)->drivers) *(driver) = (gpus)->drivers;                                 \
         (driver) < (gpus)->drivers + GPU_VENDOR_COUNT; (driver)++)

void gpus_open(struct gpus *gpus, const struct system_ops *os)
{
    *gpus = (struct gpus){ .os = os, .poll_ns = INT64_MAX };
    for (enum gpu_vendor vendor = 0; vendor < GPU_VENDOR_COUNT; vendor++)
        gpus->drivers[vendor] = (struct gpu_driver){ os, vendor };
}

static bool is_running(const struct gpus *gpus)
{
    return gpus->config->gpus.enabled && !gpus->is_paused;
}

/* Libraries are looked for only before any thread has loaded one, and could hang in the loader. */
static void wake_drivers(struct gpus *gpus)
{
    if (!is_running(gpus))
        return;
    FOR_EACH_DRIVER(driver, gpus)
    {
        bool *is_installed = &gpus->is_installed[driver->vendor];

        *is_installed |= gpus->was_enabled ? gpu_driver_is_loaded(gpus->os, driver->vendor)
                                           : gpu_driver_is_installed(gpus->os, driver->vendor);
        if (*is_installed || driver->is_present)
            gpu_driver_wake(driver);
    }
    gpus->was_enabled = true;
    gpus->patience_ns = 0;
}

static void forget_drivers(struct gpus *gpus)
{
    FOR_EACH_DRIVER(driver, gpus)
    gpu_driver_forget(driver);
    gpus->poll_ns = INT64_MAX;
}

void gpus_configure(struct gpus *gpus, const struct config *config)
{
    gpus->config = config;
    if (!config->gpus.enabled)
        forget_drivers(gpus);
    wake_drivers(gpus);
}

void gpus_close(struct gpus *gpus)
{
    forget_drivers(gpus);
    workers_await_release(gpus->os);
    gpu_prepare_exit();
}

void gpus_pause(struct gpus *gpus)
{
    FOR_EACH_DRIVER(driver, gpus)
    if (driver->is_present)
        gpu_driver_pause(driver);
    workers_await_release(gpus->os); /* the next command may be the reset */
    gpus->is_paused = true;
    gpus->poll_ns = INT64_MAX;
}

void gpus_resume(struct gpus *gpus)
{
    gpus->is_paused = false;
    wake_drivers(gpus);
}

size_t gpus_count(const struct gpus *gpus)
{
    int count = 0;

    FOR_EACH_DRIVER(driver, gpus)
    count += driver->count;
    return (size_t)MIN(count, GPU_LIMIT);
}

struct gpu_watch *gpus_watch(const struct gpus *gpus, size_t index)
{
    const struct gpu_driver *driver = gpus->drivers;

    while (index >= (size_t)driver->count)
        index -= (size_t)driver++->count;
    return &driver->watches[index];
}

/* Each wait is twice as long as the last, so that what hangs soon costs no wake-up of its own. */
void gpus_tend(struct gpus *gpus)
{
    bool has_more_to_do = false;

    FOR_EACH_DRIVER(driver, gpus)
    {
        bool was_watching = driver->is_watching;

        has_more_to_do |= gpu_driver_tend(driver, gpus->config, gpus->at_ns);
        if (driver->is_watching && !was_watching)
            gpus->patience_ns = 0;
    }
    gpus->patience_ns =
        has_more_to_do ? MIN(MAX(2 * gpus->patience_ns, FIRST_PATIENCE_NS), 3600 * NS_PER_S) : 0;
    gpus->poll_ns =
        has_more_to_do ? gpus->os->monotonic_ns(gpus->os) + gpus->patience_ns : INT64_MAX;
}

int64_t gpus_deadline(const struct gpus *gpus)
{
    return gpus->poll_ns;
}

void gpus_ask(struct gpus *gpus, int64_t at_ns)
{
    if (!is_running(gpus))
        return;
    gpus->at_ns = at_ns;
    FOR_EACH_DRIVER(driver, gpus)
    gpu_driver_count_rotation(driver);
    for (size_t i = 0; i < gpus_count(gpus); i++)
        gpu_watch_interrupt(gpus_watch(gpus, i));
    gpus_tend(gpus);
}

void gpus_collect(struct gpus *gpus)
{
    char subject[32];

    if (gpus_count(gpus) != gpus->logged_count && gpus_count(gpus))
        log_info("found %zu GPU%s", gpus_count(gpus), gpus_count(gpus) == 1 ? "" : "s");
    gpus->logged_count = gpus_count(gpus);
    FOR_EACH_DRIVER(driver, gpus)
    {
        if (!driver->is_present)
            continue;
        gpu_driver_collect(driver);
        snprintf(subject, sizeof subject, "GPU driver %s", gpu_vendor_name(driver->vendor));
        gpu_health_log(&driver->health, subject);
    }
    for (size_t i = 0; i < gpus_count(gpus); i++) {
        struct gpu_watch *watch = gpus_watch(gpus, i);
        const struct gpu_reading *reading = &watch->reading;

        gpus->usage[i] = (struct gpu_usage){ 0 };
        if (watch->health.state == GPU_MEASURING)
            gpus->usage[i] =
                (struct gpu_usage){ &reading->users, reading->values, reading->seconds,
                                    reading->identity.is_half, reading->identity.other_half };
        snprintf(subject, sizeof subject, "GPU %zu", i);
        gpu_health_log(&watch->health, subject);
    }
}
