#include "groups/machine/expectation.h"

#include "groups/events/spec.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

static const char *const work_names[] = {
    [PROOF_CODE] = "code",       [PROOF_MEMORY] = "memory",   [PROOF_FLUSHED] = "flushed",
    [PROOF_PAGES] = "pages",     [PROOF_DIVIDE] = "divide",   [PROOF_SCALAR] = "scalar",
    [PROOF_128_BIT] = "128-bit", [PROOF_256_BIT] = "256-bit", [PROOF_512_BIT] = "512-bit",
    [PROOF_SVE] = "SVE",         [PROOF_NONE] = NULL,
};

const char *proof_work_name(enum proof_work work)
{
    return work_names[work];
}

bool expectation_covers(const struct expectation *expectation, const char *event)
{
    return !fnmatch(expectation->events, event, FNM_CASEFOLD);
}

const struct expectation *expectations_find(const struct expectations *list, const char *name)
{
    char event[MAX_EVENT_NAME + 1];
    size_t length = strcspn(name, ":");

    if (name[length] && strcasecmp(name + length, ":KERNEL") != 0)
        return NULL;
    snprintf(event, sizeof event, "%.*s", (int)length, name);
    VECTOR_FOR_EACH(expectation, list)
        if (expectation_covers(expectation, event))
            return expectation;
    return NULL;
}
