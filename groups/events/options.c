/* LIKWID's event options. Which field each one sets is in the CPU's description. */
#include "groups/events/resolve.h"

#include "common/nearest.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* FIELD, or FIELD:FIRST-LAST for some of its bits. */
struct bit_range {
    char field[64];
    unsigned first, width;
};

static struct bit_range parse_range(const char *text)
{
    struct bit_range range = { .width = 64 };
    size_t length = strcspn(text, ":|");
    char *end;

    snprintf(range.field, sizeof range.field, "%.*s", (int)length, text);
    if (text[length] == ':') {
        range.first = (unsigned)strtoul(text + length + 1, &end, 10) % 64;
        range.width = (unsigned)strtoul(end + (*end == '-'), NULL, 10) % 64 + 1 - range.first;
    }
    return range;
}

/* The first of the option's alternatives that this PMU has, and the field's present value. */
static int choose_range(const struct option_definition *option, struct pmu *pmu,
                        const struct encoding *encoding, struct bit_range *range, uint64_t *value,
                        struct error *err)
{
    for (const char *text = option->fields;; text++) {
        *range = parse_range(text);

        int rc = pmu_get_field(pmu, range->field, encoding, value, err);
        if (rc != -ENOENT)
            return rc;
        if (!(text = strchr(text, '|')))
            return error_set(err, ENOTSUP, "the PMU %s has no option %s", pmu->name, option->name);
    }
}

static uint64_t mask_of(const struct bit_range *range)
{
    return range->width >= 64 ? UINT64_MAX : (UINT64_C(1) << range->width) - 1;
}

int event_option_get(const struct option_definition *option, struct pmu *pmu,
                     const struct encoding *encoding, uint64_t *value, struct error *err)
{
    struct bit_range range;
    int rc = choose_range(option, pmu, encoding, &range, value, err);

    *value = rc ? 0 : *value >> range.first & mask_of(&range);
    return rc;
}

static int set_option(const struct option_definition *option, uint64_t value, struct pmu *pmu,
                      struct encoding *encoding, struct error *err)
{
    struct bit_range range;
    uint64_t old;
    int rc = choose_range(option, pmu, encoding, &range, &old, err);

    if (rc)
        return rc;

    uint64_t mask = mask_of(&range);
    if (value & ~mask)
        return error_set(err, ERANGE, "0x%llx does not fit the %u bits of %s",
                         (unsigned long long)value, range.width, option->name);
    value = (old & ~(mask << range.first)) | value << range.first;
    rc = pmu_set_field(pmu, range.field, value, encoding, err);
    return rc || !option->also ? rc : pmu_encode(pmu, option->also, encoding, err);
}

static int unknown_option(const struct description *description, const char *name,
                          const char *counter, struct error *err)
{
    struct nearest nearest = { .typed = name };

    if (description_option(description, name, NULL))
        return error_set(err, EINVAL, "the counter %s has no option %s", counter, name);
    nearest_offer(&nearest, "KERNEL");
    VECTOR_FOR_EACH(option, &description->options)
        if (description_option(description, option->name, NULL) == option)
            nearest_offer(&nearest, option->name);
    error_record(err, EINVAL, "there is no option %s", name);
    nearest_suggest(&nearest, err);
    return -EINVAL;
}

static int apply_option(const struct description *description, const char *counter,
                        const char *text, struct pmu *pmu, struct counter *target,
                        struct error *err)
{
    char copy[MAX_EVENT_NAME + 1], *written = copy;
    uint64_t value = 1;

    snprintf(copy, sizeof copy, "%s", text);

    const char *name = strsep(&written, "=");
    if (!strcasecmp(name, "KERNEL")) {
        target->kernel = KERNEL_ALWAYS;
        return 0;
    }

    const struct option_definition *option = description_option(description, name, counter);
    if (!option)
        return unknown_option(description, name, counter, err);
    if (written ? !text_to_u64(written, 16, &value) : !option->flag) {
        error_record(err, EINVAL, "the option %s needs a hexadecimal value", option->name);
        return error_remedy(err, "write the option like %s=0x1", option->name);
    }
    return strcmp(option->fields, "none") ? set_option(option, value, pmu, &target->encoding, err)
                                          : 0;
}

/* An edge needs a condition, so EDGEDETECT alone means a threshold of 1. */
static int imply_threshold(const struct description *description, const char *counter,
                           struct pmu *pmu, struct encoding *encoding, struct error *err)
{
    const struct option_definition *option = description_option(description, "THRESHOLD", counter);
    uint64_t threshold = 0;
    int rc = option ? event_option_get(option, pmu, encoding, &threshold, err) : -ENOTSUP;

    if (rc || threshold)
        return rc == -ENOTSUP ? 0 : rc;
    return set_option(option, 1, pmu, encoding, err);
}

int event_apply_options(const struct description *description, const char *counter,
                        const struct names *options, struct pmu *pmu, struct counter *target,
                        struct error *err)
{
    bool edge = false, threshold = false;

    VECTOR_FOR_EACH(option, options) {
        int rc = apply_option(description, counter, *option, pmu, target, err);
        if (rc)
            return rc;
        edge |= !strcasecmp(*option, "EDGEDETECT");
        threshold |= !strncasecmp(*option, "THRESHOLD=", strlen("THRESHOLD="));
    }
    return edge && !threshold ? imply_threshold(description, counter, pmu, &target->encoding, err)
                              : 0;
}
