/* One measurement from start to end: the command, the modes and the exit status. */
#pragma once

#include "perfctr/options.h"

/* Sets the tool's exit status, also where it fails. */
int run_measurement(const struct options *options, int *status, struct error *err);
