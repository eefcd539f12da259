#include "groups/machine/expectation.h"

#include "common/text.h"
#include "groups/events/spec.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

static const char *const law_names[] = {
    [LAW_INSTRUCTIONS] = "instructions",
    [LAW_CORE_CLOCK] = "core-clock",
    [LAW_SHARES] = "shares",
    [LAW_UNCORE_CLOCK] = "uncore-clock",
    [LAW_ENERGY] = "energy",
    [LAW_SIDE_ENERGY] = "side-energy",
    [LAW_TRAFFIC] = "traffic",
    [LAW_COUNT] = NULL,
};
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

/* The position of the final NULL, if it is none of the names. */
static int position_of(const char *const *names, const char *word)
{
    int position = 0;

    while (names[position] && strcasecmp(names[position], word) != 0)
        position++;
    return position;
}

static int incomplete(const char *form, struct error *err)
{
    error_record(err, EINVAL, "the line is incomplete");
    return error_remedy(err, "write: %s", form);
}

int expectations_parse_law(struct expectations *laws, struct arena *arena, char *words,
                           struct error *err)
{
    const char *name = text_next_word(&words);
    struct expectation law = { NULL, name ? position_of(law_names, name) : 0, laws->count };

    if (law.kind == LAW_COUNT) {
        error_record(err, EINVAL, "\"%.60s\" is not a law", name);
        return error_remedy(err, "use instructions, core-clock, shares, uncore-clock, energy, "
                                 "side-energy or traffic");
    }
    while ((law.events = text_next_word(&words)))
        if (!VECTOR_ADD(arena, laws, law))
            return error_no_memory(err);
    return laws->count > law.line ? 0 : incomplete("law LAW EVENT...", err);
}

int expectations_parse_proof(struct expectations *proofs, struct arena *arena, char *words,
                             struct error *err)
{
    size_t line = proofs->count;

    for (char *events; (events = text_next_word(&words));) {
        const char *work = strchr(events, ':') ? strsep(&events, ":") : NULL;
        const struct expectation proof = { events,
                                           work ? position_of(work_names, work) : PROOF_NONE,
                                           line };

        if (work && proof.kind == PROOF_NONE) {
            error_record(err, EINVAL, "\"%.60s\" is not a kind of work", work);
            return error_remedy(err, "use code, memory, flushed, pages, divide, scalar, "
                                     "128-bit, 256-bit, 512-bit or SVE");
        }
        if (!VECTOR_ADD(arena, proofs, proof))
            return error_no_memory(err);
    }
    return proofs->count > line ? 0 : incomplete("proof WORK:EVENT... [EVENT]...", err);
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
