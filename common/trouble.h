/* Something that may go wrong at every attempt: the log is told once, and then of its end. */
#pragma once

#include "common/base.h"

/* Zeroed means that all is well. Use from one thread at a time. */
struct trouble {
    bool is_on;
};

/* Logs a warning, unless the trouble is already on. */
void trouble_begin(struct trouble *trouble, const char *format, ...) PRINTF_LIKE(2, 3);
/* Logs the good news if the trouble was on. To end it without a line, zero it. */
void trouble_end(struct trouble *trouble, const char *format, ...) PRINTF_LIKE(2, 3);
