/* The bytes of a state file. The first line is "hpmon state 1". Each further line is the CRC-32 of
 * a record in eight hexadecimal digits, a space and the record, so that damage costs only the lines
 * that it hits. */
#pragma once

#include "common/buffer.h"

#include <jansson.h>

void state_format_encode(const json_t *records, struct buffer *out);
/* Returns the array of the sound records, and counts the other lines. NULL for another version of
 * the format, or without memory. */
json_t *state_format_decode(const char *bytes, size_t length, size_t *damaged);
