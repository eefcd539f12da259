#include "common/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_record(struct error *err, int code, const char *format, ...)
{
    struct error fresh = { .code = code }; /* the arguments may point into err */
    va_list args;

    va_start(args, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, args);
    va_end(args);
    *err = fresh;
}

int error_remedy(struct error *err, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    vsnprintf(err->remedy, sizeof err->remedy, format, args);
    va_end(args);
    return error_negative(err->code);
}

int error_prefix(struct error *err, const char *format, ...)
{
    char prefix[sizeof err->message / 2];
    struct error joined;
    va_list args;

    va_start(args, format);
    vsnprintf(prefix, sizeof prefix, format, args);
    va_end(args);
    error_record(&joined, err->code, "%s: %s", prefix, err->message);
    memcpy(err->message, joined.message, sizeof err->message);
    return error_negative(err->code);
}

const char *error_join(const struct error *err, char *text)
{
    snprintf(text, ERROR_TEXT_SIZE, "%s%s%s", err->message, *err->remedy ? "; " : "", err->remedy);
    return text;
}
