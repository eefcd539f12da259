/* "Did you mean ...?": offer every valid name, then attach the closest to an error. */
#pragma once

#include "common/error.h"

struct nearest {
    const char *typed; /* set this, and zero the rest */
    const char *best[3];
    size_t count, distance;
};

/* Borrows the candidate. Letter case does not count as a difference. */
void nearest_offer(struct nearest *nearest, const char *candidate);
/* Sets the error's remedy and returns true, if any candidate was close. */
bool nearest_suggest(const struct nearest *nearest, struct error *err);
