#include "common/trouble.h"

#include "common/log.h"

void trouble_begin(struct trouble *trouble, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    if (!trouble->is_on)
        log_arguments(LOG_LEVEL_WARNING, format, args);
    va_end(args);
    trouble->is_on = true;
}

void trouble_end(struct trouble *trouble, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    if (trouble->is_on)
        log_arguments(LOG_LEVEL_INFO, format, args);
    va_end(args);
    trouble->is_on = false;
}
