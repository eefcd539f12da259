/* Functions that can fail return 0 or -errno, and explain themselves in a struct error. */
#pragma once

#include "common/base.h"

#include <errno.h>

struct error {
    int code;          /* a positive errno; 0 while nothing has failed */
    char message[512]; /* what failed, where and why */
    char remedy[384];  /* what to change; empty where any advice would be a guess */
};

void error_record(struct error *err, int code, const char *format, ...) PRINTF_LIKE(3, 4);

static inline int error_negative(int code)
{
    return code > 0 ? -code : -EIO;
}

/* Replaces err and yields -code. A macro, so that analysers see that the result is negative. */
#define error_set(err, errnum, ...)                                                                \
    (error_record(err, errnum, __VA_ARGS__), error_negative((err)->code))
#define error_no_memory(err) error_set(err, ENOMEM, "out of memory")

/* Both amend an error that is set, and return its -code. */
int error_remedy(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
int error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3); /* adds ": " */

/* Message and remedy as one line, valid until the end of the caller's block. */
#define error_text(err) error_join(err, (char[ERROR_TEXT_SIZE]){ 0 })
enum { ERROR_TEXT_SIZE = 900 };
const char *error_join(const struct error *err, char *text);
