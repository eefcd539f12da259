/* From the threads' records to a result file. All of it needs the run's lock, and a signal
 * handler may call it. */
#pragma once

#include "likwid/marker/thread.h"

/* Keeps the totals of the calling thread, which is about to end. */
void results_keep(struct marker_thread *thread);
/* Writes all results so far. A failure is reported. */
int results_write(struct run *run, const struct marker_output *output);
/* Writes them where the environment asks for them, and warns of what they lack. */
void results_deliver(struct run *run);
