/* Reads each GPU once, as the agent would, and so survives a driver that hangs. */
#include "agent/doctor/checks.h"

#include "agent/gpus/gpus.h"

#include <sys/param.h>

#define PATIENCE_NS (20 * NS_PER_S)

static void take_first_samples(struct gpus *gpus, const struct system_ops *os)
{
    int64_t end_ns = os->monotonic_ns(os) + PATIENCE_NS;

    gpus_ask(gpus, end_ns + 3600 * NS_PER_S);
    while (gpus_deadline(gpus) != INT64_MAX && os->monotonic_ns(os) < end_ns) {
        os->wait(os, MIN(gpus_deadline(gpus), end_ns), -1);
        gpus_tend(gpus);
    }
}

static bool explain_fault(const struct gpu_health *health, struct error *text)
{
    if (health->state == GPU_STARTING)
        error_record(text, 0, "no answer within %g s", ns_to_seconds(PATIENCE_NS));
    else if (gpu_state_is_fault(health->state))
        *text = health->reason;
    else
        return false;
    return true;
}

static enum finding_level judge(const struct gpus *gpus, struct error *text)
{
    size_t count = gpus_count(gpus), with_gpm = 0;

    for (enum gpu_vendor vendor = 0; vendor < GPU_VENDOR_COUNT; vendor++)
        if (gpus->drivers[vendor].is_present &&
            explain_fault(&gpus->drivers[vendor].health, text)) {
            error_prefix(text, "the %s driver", gpu_vendor_name(vendor));
            return FINDING_WARNING;
        }
    for (size_t i = 0; i < count; i++) {
        if (explain_fault(&gpus_watch(gpus, i)->health, text)) {
            error_prefix(text, "GPU %zu", i);
            return FINDING_WARNING;
        }
        with_gpm += gpus_watch(gpus, i)->reading.identity.has_averages;
    }
    if (!count)
        return FOUND(FINDING_OK, text, "there is none");
    return FOUND(FINDING_OK, text, "%zu found, %zu of them with GPM", count, with_gpm);
}

enum finding_level doctor_check_gpus(const struct doctor *d, struct error *text)
{
    struct gpus gpus;

    if (!d->config->gpus.enabled)
        return FOUND(FINDING_OK, text, "switched off in the config");
    gpus_open(&gpus, d->os);
    gpus_configure(&gpus, d->config);
    take_first_samples(&gpus, d->os);

    enum finding_level level = judge(&gpus, text);
    gpus_close(&gpus);
    return level;
}
