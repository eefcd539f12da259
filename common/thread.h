#pragma once

#include "common/error.h"

#include <pthread.h>

/* Starts a thread with every signal blocked, as they then are in those that it starts. So the
 * program's own thread gets them, and a broken connection raises no SIGPIPE. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *argument, struct error *err);
