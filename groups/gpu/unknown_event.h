/* What to say of an event that is not in the table of GPU counters. */
#pragma once

#include "common/error.h"

/* By the looks of the name, as NVIDIA or as LIKWID spells it. */
bool gpu_is_cupti_event(const char *name);
/* Returns -EINVAL. */
int gpu_explain_unknown_event(const char *name, struct error *err);
