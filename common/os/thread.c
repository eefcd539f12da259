#include "common/os/thread.h"

#include "common/os/system_ops.h"

#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/timerfd.h>

int thread_start(pthread_t *thread, void *(*run)(void *), void *argument, struct error *err)
{
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);

    int errnum = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return errnum ? error_set(err, errnum, "cannot start a thread: %s", strerror(errnum)) : 0;
}

void thread_set_timer(int timer_fd, int64_t at_ns)
{
    const struct itimerspec when = { .it_value = ns_to_timespec(MAX(at_ns, 1)) }; /* 0 disarms */

    timerfd_settime(timer_fd, TFD_TIMER_ABSTIME, &when, NULL);
}
