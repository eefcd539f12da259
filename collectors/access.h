/* Why the kernel refuses to count, and what would change its mind. */
#pragma once

#include "common/error.h"
#include "common/host.h"

/* Explains a failed perf_event_open. The error's code is EACCES for every kind of refusal by
 * policy, ENOTSUP where the hardware or the kernel cannot count the event, and else `errnum`. */
int access_explain(const struct host *host, int errnum, bool cpu_wide, struct error *err);
