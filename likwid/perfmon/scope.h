/* Whether the perfmon_ calls count whole CPUs or one process. */
#pragma once

#include "likwid/perfmon/state.h"

/* The process that the environment names, or EVERY_TASK. Fails if this user may not count that. */
int perfmon_choose_scope(const struct perfmon *state, pid_t *process, struct error *err);
