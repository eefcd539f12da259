/* The GPU markers' calls. Each takes one lock: beside a call to the driver, that costs nothing. */
#include "common/log.h"
#include "likwid/marker/common.h"
#include "likwid/nvmon/marker_run.h"

#include <likwid.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

/* It tells the handler of a fault that it has interrupted one of the calls, and does not hang. */
static pthread_mutex_t lock = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static struct marker_shield holders_shield;
static struct gpu_run *current;
static _Atomic pid_t owner; /* a forked child has no threads, and its lock may be held for ever */

static bool take_lock(void)
{
    if (owner && owner != getpid())
        return false;

    const struct marker_shield shield = marker_shield_raise();
    if (pthread_mutex_lock(&lock)) {
        marker_shield_lower(shield);
        return false;
    }
    holders_shield = shield;
    return true;
}

static void leave(void)
{
    const struct marker_shield shield = holders_shield;

    pthread_mutex_unlock(&lock);
    marker_shield_lower(shield);
}

/* With the lock; or NULL, without. */
static struct gpu_run *enter(void)
{
    if (!owner || !take_lock())
        return NULL;
    if (current)
        return current;
    leave();
    return NULL;
}

int nvmon_markerInit(void)
{
    struct error err;

    if (!take_lock())
        return -EFAULT;

    int rc = current ? 0 : gpu_run_open(&current, &err);
    if (rc == -ENODATA)
        fputs("Running without GPU Marker API. Activate it with -m and -W on commandline.\n",
              stderr);
    else if (rc)
        log_error("running without GPU markers: %s", error_text(&err));
    else
        owner = getpid();
    leave();
    return rc ? -EFAULT : 0;
}

void nvmon_markerClose(void)
{
    struct gpu_run *run = enter();

    if (!run)
        return;
    gpu_run_deliver(run);
    gpu_run_close(run);
    current = NULL;
    owner = 0;
    leave();
}

__attribute__((destructor)) static void at_exit(void)
{
    struct gpu_run *run = enter();

    if (!run)
        return;
    gpu_run_deliver(run);
    gpu_run_leave_seats(run);
    leave();
}

void nvmon_markerNextGroup(void)
{
    struct gpu_run *run = enter();

    if (!run)
        return;
    run->active_set = (run->active_set + 1) % (int)run->session->groups.count;
    leave();
}

static int with_run(int (*act)(struct gpu_run *run, const char *text), const char *text)
{
    struct gpu_run *run = text ? enter() : NULL;

    if (!run)
        return -EFAULT;

    int rc = act(run, text);
    leave();
    return rc;
}

static int write_file(struct gpu_run *run, const char *path)
{
    return gpu_run_write(run, &(struct marker_output){ path });
}

static int register_region(struct gpu_run *run, const char *tag)
{
    return gpu_run_register(run, tag) ? 0 : -ENOMEM;
}

static int start_region(struct gpu_run *run, const char *tag)
{
    struct gpu_region *region = gpu_run_register(run, tag);

    if (!region)
        return -ENOMEM;
    if (region->stopwatch->running)
        marker_complain(tag, "is started while it runs; the earlier start is forgotten");
    region->start_ticks = seat_start(&region->seat);
    gpu_stopwatch_start(region->stopwatch);
    return 0;
}

/* After a SWITCH, a region ends in the set in which it began. */
static int stop_region(struct gpu_run *run, const char *tag)
{
    size_t sets = run->session->groups.count;

    for (size_t i = 0; i < sets; i++) {
        struct gpu_region *region = map_get(&run->tags[((size_t)run->active_set + i) % sets], tag);

        if (region && region->stopwatch->running) {
            int64_t added_ticks;

            gpu_stopwatch_stop(region->stopwatch);
            seat_stop(&region->seat, region->start_ticks, &added_ticks);
            region->added_ticks += added_ticks;
            region->calls++;
            return 0;
        }
    }
    marker_complain(tag, "is stopped, but does not run");
    return -EFAULT;
}

static int reset_region(struct gpu_run *run, const char *tag)
{
    struct gpu_region *region = gpu_run_find(run, tag);

    if (!region || region->stopwatch->running) {
        marker_complain(tag, region ? "is reset while it runs" : "is reset before its first use");
        return -EFAULT;
    }
    gpu_stopwatch_reset(region->stopwatch);
    region->calls = 0;
    region->added_ticks = 0;
    return 0;
}

int nvmon_markerWriteFile(const char *markerfile)
{
    return with_run(write_file, markerfile);
}

int nvmon_markerRegisterRegion(const char *regionTag)
{
    return with_run(register_region, regionTag);
}

int nvmon_markerStartRegion(const char *regionTag)
{
    return with_run(start_region, regionTag);
}

int nvmon_markerStopRegion(const char *regionTag)
{
    return with_run(stop_region, regionTag);
}

int nvmon_markerResetRegion(const char *regionTag)
{
    return with_run(reset_region, regionTag);
}

/* Turns the room into the number that is stored. */
static size_t fit(int *room, size_t wanted)
{
    size_t count = room && *room > 0 ? MIN((size_t)*room, wanted) : 0;

    if (room)
        *room = (int)count;
    return count;
}

void nvmon_markerGetRegion(const char *regionTag, int *nr_gpus, int *nr_events, double **events,
                           double *time, int *count)
{
    const struct gpu_run *run = regionTag ? enter() : NULL;

    if (!run)
        return;

    const struct gpu_region *region = gpu_run_find(run, regionTag);
    const struct metrics *rows = &run->session->groups.items[run->active_set]->events;
    size_t gpu_count = fit(nr_gpus, region && events ? run->session->numbers.count : 0);
    size_t event_count = fit(nr_events, region && events ? rows->count : 0);

    for (size_t gpu = 0; region && events && gpu < gpu_count; gpu++)
        for (size_t i = 0; i < event_count; i++)
            events[gpu][i] =
                gpu_counts_value(&region->stopwatch->total[gpu], gpu_event_counter(rows->items[i]));
    if (time)
        *time = region ? region->stopwatch->total->seconds : 0;
    if (count)
        *count = region ? (int)MIN(region->calls, INT_MAX) : 0;
    leave();
}
