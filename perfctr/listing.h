/* The counters and events that this machine can count, in LIKWID's layout. */
#pragma once

#include "perfctr/options.h"

/* All of them (-e), or with options->pattern those whose names match it (-E). */
int listing_print(const struct options *options, struct error *err);
