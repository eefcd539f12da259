/* Memory errors, as the kernel's EDAC drivers have counted them. */
#include "collectors/collector.h"

#include "common/text.h"

#define FOLDER "/sys/devices/system/edac/mc"

static const struct collector_metric metrics[] = {
    { { "ecc", "corrected_errors_total", "Memory errors that the controller corrected.", true },
      { "controller" } },
    { { "ecc", "uncorrected_errors_total", "Memory errors that it could not correct.", true },
      { "controller" } },
};

/* These include the errors whose module is unknown, which ce_noinfo_count has again. */
static const char *const files[COUNT_OF(metrics)] = { "ce_count", "ue_count" };

static int find_controllers(struct collection *self)
{
    self->state = ARENA_NEW(&self->arena, struct names);
    return self->state ? collection_list(self, self->state, FOLDER) : -ENOMEM;
}

static int read_controllers(struct collection *self)
{
    const struct names *entries = self->state;

    VECTOR_FOR_EACH(entry, entries) {
        const char *number = text_after(*entry, "mc");

        for (size_t i = 0; number && text_is_digits(number) && i < COUNT_OF(files); i++) {
            double errors;
            int rc = collection_number(self, &errors, FOLDER "/%s/%s", *entry, files[i]);

            if (rc)
                return rc;
            collection_emit(self, i, LABELS(number), errors);
        }
    }
    return 0;
}

const struct collector ecc_collector = { "ecc", metrics, COUNT_OF(metrics),
                                         .discover = find_controllers, .read = read_controllers };
