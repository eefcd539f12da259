#pragma once

#include "common/error.h"

#include <pthread.h>

/* Starts a thread with every signal blocked, as they then are in those that it starts. So the
 * program's own thread gets them, and a broken connection raises no SIGPIPE. */
int thread_start(pthread_t *thread, void *(*run)(void *), void *argument, struct error *err);

/* Sets a timerfd to ring at that time of its clock, or at once if that has passed. */
void thread_set_timer(int timer_fd, int64_t at_ns);
