/* InfluxDB's own figure for the points that it has refused of a batch. */
#pragma once

#include <stddef.h>

/* From the body of a 400 or 422. 0 if it does not tell, in which case all may be lost. */
size_t partial_write_count(const char *body);
