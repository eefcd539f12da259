/* The calls that concern the whole process, and what its exit, its forks and its threads' ends do.
 */
#include "likwid/marker/lifecycle.h"

#include "common/log.h"
#include "groups/machine/cpu_list.h"
#include "likwid/marker/common.h"
#include "likwid/marker/progress.h"
#include "likwid/marker/results.h"

#include <likwid.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>

static _Thread_local struct slot marker_slot;

/* Recursive, because the handler of a fault may call exit(). */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static atomic_int lock_depth;
static struct marker_shield holders_shield;
static struct run *_Atomic current;
static struct run *_Atomic ended; /* CLOSE may be in a signal handler, and so cannot free it */
static pthread_key_t thread_end;
static atomic_bool has_handlers;

/* NULL before the thread's first call. In a library from dlopen(), marker_slot may allocate. */
static struct slot *known_slot(void)
{
    return has_handlers ? pthread_getspecific(thread_end) : NULL;
}

static void take_lock(void)
{
    const struct marker_shield shield = marker_shield_raise();
    struct slot *slot = known_slot();

    if (slot)
        slot->is_stuck = slot->state == SLOT_IN_USE;
    pthread_mutex_lock(&lock);
    if (!lock_depth++)
        holders_shield = shield;
}

void marker_leave(void)
{
    const struct marker_shield shield = holders_shield;
    struct slot *slot = known_slot();
    bool is_last = !--lock_depth;

    if (slot)
        slot->is_stuck = false;
    pthread_mutex_unlock(&lock);
    if (is_last)
        marker_shield_lower(shield);
}

/* True in a signal handler that has interrupted one of the calls. It needs the lock. */
static bool interrupts_a_call(void)
{
    const struct slot *slot = known_slot();

    return lock_depth > 1 || (slot && slot->state != SLOT_FREE);
}

struct slot *marker_own_slot(void)
{
    return &marker_slot;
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

static bool bring_up_to_date(struct run *run, struct slot *slot)
{
    if (slot->thread)
        return thread_follow(slot->thread);
    return !pthread_setspecific(thread_end, slot) && thread_open(run, slot);
}

struct marker_thread *marker_enter(void)
{
    struct run *run = marker_lock_run();

    if (!run)
        return NULL;
    if (!interrupts_a_call() && bring_up_to_date(run, &marker_slot))
        return marker_slot.thread;
    marker_leave();
    return NULL;
}

static void at_thread_end(void *slot)
{
    slot_abandon(slot); /* it may have been cancelled in the read() of a start or a stop */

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

/* The child measures on, from nothing: what came before is the parent's to report. A fork does not
 * take the lock, because it then waits for the heap's, which a thread may hold whose signal handler
 * calls CLOSE. */
static void in_forked_child(void)
{
    bool was_changing = lock_depth > 0;

    lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    lock_depth = 0;
    slot_release(&marker_slot);
    if (was_changing) {
        marker_slot.thread = NULL;
        ended = NULL;
    }

    struct run *run = marker_lock_run();
    if (!run)
        return;
    if (was_changing)
        run_forget(run);
    while (run->threads)
        thread_close(run->threads, true);
    run_start_over(run);
    run->forked = true;
    marker_leave();
}

/* The run goes on if a signal handler has interrupted a call, which still uses it. */
static void end_run(struct run *run)
{
    bool is_idle = !interrupts_a_call();

    for (const struct marker_thread *thread = run->threads; thread; thread = thread->next)
        is_idle = is_idle && slot_hold(thread->slot);
    for (struct marker_thread *thread = run->threads, *next; thread; thread = next) {
        struct slot *slot = thread->slot;

        next = thread->next;
        if (is_idle)
            thread_close(thread, false);
        slot_release(slot);
    }
    if (!is_idle)
        return;
    run_end(run);
    ended = run;
    current = NULL; /* only now, or a thread could end, slot and all, while it is in the list */
}

/* Without a folder, the one file is the parent's, unless the child asks for it. */
static void close_run(bool is_asked)
{
    struct run *run = marker_lock_run();

    if (!run)
        return;
    if (is_asked || run->output.folder || !run->forked)
        results_deliver(run);
    end_run(run);
    marker_leave();
}

void likwid_markerClose(void)
{
    close_run(true);
}

/* A library's destructor runs after the program's own exit handlers, which may have regions. */
__attribute__((destructor)) static void at_exit(void)
{
    close_run(false);
}

void marker_free_ended_run(void)
{
    if (!ended)
        return;
    take_lock();
    run_close(atomic_exchange(&ended, NULL));
    marker_leave();
}

static int install_handlers(struct error *err)
{
    int rc = has_handlers ? 0 : pthread_key_create(&thread_end, at_thread_end);

    if (!rc && !has_handlers)
        rc = pthread_atfork(NULL, NULL, in_forked_child);
    has_handlers = !rc;
    return rc ? error_set(err, rc, "cannot follow threads: %s", strerror(rc)) : 0;
}

/* A thread that somebody has bound to one CPU stays there. */
static void pin_next(struct run *run)
{
    cpu_set_t mask[MAX_CPUS / CPU_SETSIZE];

    if (!run->pin || sched_getaffinity(0, sizeof mask, mask))
        return;

    int cpu = run->cpus.items[run->pinned_threads++ % run->cpus.count];
    if (CPU_COUNT_S(sizeof mask, mask) != 1)
        cpus_confine(&cpu, 1);
}

void likwid_markerInit(void)
{
    struct run *run = NULL;
    struct error err;

    take_lock();
    marker_free_ended_run();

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
    if (marker_slot.thread && !interrupts_a_call())
        thread_follow(marker_slot.thread);
    marker_leave();
}

int likwid_markerWriteFile(const char *markerfile)
{
    struct run *run = markerfile ? marker_lock_run() : NULL;

    if (!run)
        return -EFAULT;

    int rc = results_write(run, &(struct marker_output){ markerfile });
    marker_leave();
    return rc;
}
