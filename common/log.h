/* Messages for people: one line each on standard error, from any thread. Control characters
 * are replaced, so that outside text cannot forge a line. */
#pragma once

#include "common/base.h"

#include <stdarg.h>

enum log_level { LOG_LEVEL_ERROR, LOG_LEVEL_WARNING, LOG_LEVEL_INFO };

void log_message(enum log_level level, const char *format, ...) PRINTF_LIKE(2, 3);
void log_arguments(enum log_level level, const char *format, va_list args) PRINTF_LIKE(2, 0);

/* Sends later lines, each with its newline, there instead. Call it before any thread starts. The
 * log is then only as safe in a signal handler as that function. */
void log_redirect(void (*take)(const char *line, size_t length));
/* Writes to standard error, however long that takes. Returns 0 or -errno. */
int log_write(const char *line, size_t length);

#define log_error(...) log_message(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_message(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_message(LOG_LEVEL_INFO, __VA_ARGS__)
