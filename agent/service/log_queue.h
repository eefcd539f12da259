/* Puts a bounded queue and a thread between the process's log and standard error, so that a reader
 * who stalls, such as the journal, holds up nothing else. Like the log, it exists once. */
#pragma once

#include "common/error.h"

/* From here on lines wait in the queue. At exit they get a second to be written. */
void log_queue_open(void);
/* Starts the thread, which inherits the caller's rights and affinity. */
int log_queue_start(struct error *err);
/* The lines that found the queue full, or could not be written. */
uint64_t log_queue_dropped(void);
