/* Memory errors, as the kernel's EDAC drivers have counted them. */
#include "collectors/host/collector.h"

#include "common/text.h"

#define FOLDER "/sys/devices/system/edac/mc"

static const struct host_metric metrics[] = {
    { { "ecc", "corrected_errors_total", "Memory errors that the controller corrected.", true },
      { "controller" } },
    { { "ecc", "uncorrected_errors_total", "Memory errors that it could not correct.", true },
      { "controller" } },
};

/* These include the errors whose module is unknown, which ce_noinfo_count has again. */
static const char *const files[COUNT_OF(metrics)] = { "ce_count", "ue_count" };

static int find_controllers(struct host_probe *probe)
{
    probe->state = ARENA_NEW(&probe->arena, struct names);
    return probe->state ? host_probe_list(probe, probe->state, FOLDER) : -ENOMEM;
}

static int read_controllers(struct host_probe *probe)
{
    const struct names *entries = probe->state;

    VECTOR_FOR_EACH(entry, entries) {
        const char *number = text_after(*entry, "mc");

        for (size_t i = 0; number && text_is_digits(number) && i < COUNT_OF(files); i++) {
            double errors;
            int rc = host_probe_number(probe, &errors, FOLDER "/%s/%s", *entry, files[i]);

            if (rc)
                return rc;
            host_emit(probe, i, HOST_LABELS(number), errors);
        }
    }
    return 0;
}

const struct host_collector ecc_collector = { "ecc", metrics, COUNT_OF(metrics),
                                              .discover = find_controllers,
                                              .read = read_controllers };
