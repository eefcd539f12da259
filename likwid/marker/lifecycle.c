/* The calls that concern the whole process, and what its exit, its forks and its threads' ends do.
 */
#include "likwid/marker/lifecycle.h"

#include "common/c_locale.h"
#include "common/log.h"
#include "likwid/marker/results.h"

#include <likwid.h>
#include <pthread.h>
#include <stdio.h>

_Thread_local struct slot marker_slot;

/* Recursive, because a signal handler may call exit(). */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static int lock_depth, holders_cancel_state;
static struct run *_Atomic current;
static pthread_key_t thread_end;
static bool has_handlers;

/* A thread that was cancelled with the lock would leave all others waiting. */
static void take_lock(void)
{
    int state;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
    pthread_mutex_lock(&lock);
    if (!lock_depth++)
        holders_cancel_state = state;
}

void marker_leave(void)
{
    int state = --lock_depth ? PTHREAD_CANCEL_DISABLE : holders_cancel_state;

    pthread_mutex_unlock(&lock);
    pthread_setcancelstate(state, NULL);
}

struct run *marker_lock_run(void)
{
    if (!current)
        return NULL;
    take_lock();

    struct run *run = current;
    if (!run)
        marker_leave();
    return run;
}

bool marker_is_active(void)
{
    return current != NULL;
}

struct marker_thread *marker_enter(void)
{
    struct run *run = marker_lock_run();

    if (!run)
        return NULL;
    if (marker_slot.thread
            ? thread_follow(marker_slot.thread)
            : !pthread_setspecific(thread_end, &marker_slot) && thread_open(run, &marker_slot))
        return marker_slot.thread;
    marker_leave();
    return NULL;
}

static void at_thread_end(void *slot)
{
    slot_unlock(slot); /* it may have been cancelled in the read() of a start or a stop */

    struct run *run = marker_lock_run();

    if (!run)
        return;

    struct marker_thread *thread = ((struct slot *)slot)->thread;
    if (thread) {
        results_keep(thread);
        VECTOR_FOR_EACH(record, &thread->records)
            shared_release(run, (*record)->region, thread);
        thread_close(thread, false);
    }
    marker_leave();
}

/* The child measures on, from nothing: what came before is the parent's to report. */
static void in_forked_child(void)
{
    struct run *run = current;

    lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    lock_depth = 0;
    if (run) {
        while (run->threads)
            thread_close(run->threads, true);
        run_start_over(run);
        run->forked = true;
    }
    pthread_setcancelstate(holders_cancel_state, NULL);
}

static void deliver(struct run *run)
{
    struct error err;

    if (results_deliver(run, &marker_slot, &err))
        log_error("%s", error_text(&err));
}

/* A library's destructor runs after the program's own exit handlers, which may have regions. It
 * frees nothing, since threads may still run. Without a folder, the one file is the parent's. */
__attribute__((destructor)) static void at_exit(void)
{
    struct run *run = marker_lock_run();

    if (run && (run->folder || !run->forked))
        deliver(run);
    if (run)
        marker_leave();
}

static int install_handlers(struct error *err)
{
    int rc = has_handlers ? 0 : pthread_key_create(&thread_end, at_thread_end);

    if (!rc && !has_handlers)
        rc = pthread_atfork(take_lock, marker_leave, in_forked_child);
    has_handlers = !rc;
    return rc ? error_set(err, rc, "cannot follow threads: %s", strerror(rc)) : 0;
}

/* A thread that somebody has bound to one CPU stays there. */
static void pin_next(struct run *run)
{
    cpu_set_t mask[MAX_CPUS / CPU_SETSIZE];

    if (!run->pin || sched_getaffinity(0, sizeof mask, mask))
        return;

    size_t cpu = (size_t)run->cpus.items[run->pinned_threads++ % run->cpus.count];
    if (CPU_COUNT_S(sizeof mask, mask) == 1)
        return;
    CPU_ZERO_S(sizeof mask, mask);
    CPU_SET_S(cpu, sizeof mask, mask);
    sched_setaffinity(0, sizeof mask, mask);
}

void likwid_markerInit(void)
{
    USE_C_LOCALE;
    struct run *run = NULL;
    struct error err;

    take_lock();

    int rc = current ? 0 : run_open(&run, &err);
    if (run && (rc = install_handlers(&err)))
        run_close(run);
    if (rc == -ENODATA) {
        fputs("Running without Marker API. Activate Marker API with -m on commandline.\n", stderr);
    } else if (rc) {
        log_error("running without markers: %s", error_text(&err));
    } else if (run) {
        pin_next(run);
        run->first_thread = pthread_self();
        current = run;
    }
    marker_leave();
}

void likwid_markerThreadInit(void)
{
    struct marker_thread *thread = marker_enter();

    if (!thread)
        return;
    if (!thread->introduced && !pthread_equal(pthread_self(), thread->run->first_thread))
        pin_next(thread->run);
    thread->introduced = true;
    marker_leave();
}

void likwid_markerNextGroup(void)
{
    struct run *run = marker_lock_run();

    if (!run)
        return;

    int old = run->active_set, new = (old + 1) % (int)run->sets.count;
    if (new != old) {
        run->active_set = new;
        for (struct marker_thread *thread = run->threads; thread; thread = thread->next)
            thread->behind = true;
        shared_switch(run, old, false);
        shared_switch(run, new, true);
    }
    if (marker_slot.thread)
        thread_follow(marker_slot.thread);
    marker_leave();
}

int likwid_markerWriteFile(const char *markerfile)
{
    struct run *run = markerfile ? marker_lock_run() : NULL;
    struct error err;

    if (!run)
        return -EFAULT;

    int rc = results_write(run, &marker_slot, markerfile, &err);
    marker_leave();
    if (rc)
        log_error("%s", error_text(&err));
    return rc;
}

/* True in a signal handler that has interrupted one of the calls. It needs the lock. */
static bool interrupts_a_call(void)
{
    return lock_depth > 1 || marker_slot.locked;
}

static void end_run(struct run *run)
{
    while (run->threads) {
        struct slot *slot = run->threads->slot;

        slot_lock(slot);
        thread_close(run->threads, false);
        slot_unlock(slot);
    }
    current = NULL; /* only now, or a thread could end, slot and all, while it is in the list */
    run_close(run);
}

void likwid_markerClose(void)
{
    struct run *run = marker_lock_run();

    if (!run)
        return;
    deliver(run);
    if (!interrupts_a_call()) /* which still uses the run */
        end_run(run);
    marker_leave();
}
