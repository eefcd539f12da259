/* The pthread calls that set or pass on an affinity mask. */
#include "shim.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

struct launch {
    void *(*run)(void *);
    void *argument;
    int mask;
};

/* The attributes that this thread last gave an affinity, and that mask or -errno. */
static _Thread_local const pthread_attr_t *pinning_attributes;
static _Thread_local int pinning_mask;

/* The id of a thread's CPU clock encodes the thread's own. */
static int tid_of(pthread_t thread)
{
    clockid_t clock;
    return pthread_getcpuclockid(thread, &clock) ? -1 : ~(clock >> 3);
}

int pthread_setaffinity_np(pthread_t thread, size_t size, const cpu_set_t *cpus)
{
    return sched_setaffinity(tid_of(thread), size, cpus) ? errno : 0;
}

int pthread_getaffinity_np(pthread_t thread, size_t size, cpu_set_t *cpus)
{
    return sched_getaffinity(tid_of(thread), size, cpus) ? errno : 0;
}

int pthread_attr_setaffinity_np(pthread_attr_t *attributes, size_t size, const cpu_set_t *cpus)
{
    if (!simulating())
        return REAL(pthread_attr_setaffinity_np)(attributes, size, cpus);
    pinning_attributes = attributes;
    pinning_mask = mask_intern(size, cpus);
    return 0;
}

int pthread_attr_destroy(pthread_attr_t *attributes)
{
    if (attributes == pinning_attributes)
        pinning_attributes = NULL;
    return REAL(pthread_attr_destroy)(attributes);
}

static void *launch_thread(void *allocation)
{
    struct launch launch = *(struct launch *)allocation;

    free(allocation);
    thread_inherit(launch.mask);
    return launch.run(launch.argument);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                   void *argument)
{
    if (!simulating())
        return REAL(pthread_create)(thread, attributes, run, argument);

    int mask = attributes && attributes == pinning_attributes ? pinning_mask : thread_mask(0);
    if (mask < 0)
        return -mask;
    struct launch *launch = malloc(sizeof *launch);
    if (!launch)
        return EAGAIN;
    *launch = (struct launch){ .run = run, .argument = argument, .mask = mask };
    int error = REAL(pthread_create)(thread, attributes, launch_thread, launch);
    if (error)
        free(launch);
    return error;
}
