/* What a description expects its events to count: its `proof`, `law` and `split` lines. */
#pragma once

#include "common/base.h"

/* What holds of some events whatever runs. audit.c has the details. */
enum law {
    LAW_INSTRUCTIONS, /* demands nothing, but shows that the core's clock ran */
    LAW_CORE_CLOCK,
    LAW_SHARES,
    LAW_UNCORE_CLOCK,
    LAW_ENERGY,
    LAW_SIDE_ENERGY, /* of a part that many machines do not meter */
    LAW_TRAFFIC,
    LAW_COUNT
};

/* In what proportion the jobs on a socket caused what one of its counters counted. */
enum split { SPLIT_BY_BUSY_TIME, SPLIT_BY_CPUS, SPLIT_BY_FETCHES, SPLIT_COUNT };

/* Known work that makes an event count. */
enum proof_work {
    PROOF_CODE,
    PROOF_MEMORY,
    PROOF_FLUSHED,
    PROOF_PAGES,
    PROOF_DIVIDE,
    PROOF_SCALAR,
    PROOF_128_BIT,
    PROOF_256_BIT,
    PROOF_512_BIT,
    PROOF_SVE,
    PROOF_NONE, /* the event is judged by another of its line */
};

struct expectation {
    const char *events; /* a pattern, as in the shell */
    int kind;           /* an enum law, split or proof_work */
    size_t line;        /* the same for all of one line */
};

struct expectations {
    struct expectation *items;
    size_t count, capacity;
};

bool expectation_covers(const struct expectation *expectation, const char *event);
/* The first for a counter's name, or NULL. An option other than KERNEL makes it another event. */
const struct expectation *expectations_find(const struct expectations *list, const char *name);

const char *proof_work_name(enum proof_work work);
