#include "common/os/worker.h"

#include "common/os/thread.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define RELEASE_TAKES_NS (250 * NS_PER_MS)

enum phase { IDLE, ASKED, WORKING, STOPPED, RELEASED };

struct worker {
    const struct system_ops *os;
    const struct worker_ops *ops;
    void *state;
    _Atomic enum phase phase;
    _Atomic int64_t at_ns;
    bool awaits_result; /* the caller's alone */
    int timer_fd;       /* setting it wakes nobody, so timed work costs one wake-up */
    pthread_t thread;
    pthread_mutex_t lock; /* only for waiting until the phase changes */
    pthread_cond_t changed;

    /* Under stopping_lock. */
    bool is_left_behind; /* so it is in `stopping`, and frees itself */
    LIST_ENTRY(worker) link;
    int64_t give_up_ns; /* 0 until somebody waits for it */
};

/* These threads belong to the process, and outlive their owners. */
static LIST_HEAD(, worker) stopping;
static pthread_mutex_t stopping_lock = PTHREAD_MUTEX_INITIALIZER;

static bool move(struct worker *worker, enum phase from, enum phase to)
{
    return atomic_compare_exchange_strong(&worker->phase, &from, to);
}

static void announce(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
}

static bool await_phase(struct worker *worker, enum phase phase, int64_t deadline_ns)
{
    pthread_mutex_lock(&worker->lock);
    while (worker->phase != phase &&
           thread_wait_until(&worker->changed, &worker->lock, deadline_ns))
        continue;
    pthread_mutex_unlock(&worker->lock);
    return worker->phase == phase;
}

static void free_worker(struct worker *worker)
{
    if (worker->timer_fd >= 0)
        close(worker->timer_fd);
    pthread_cond_destroy(&worker->changed);
    pthread_mutex_destroy(&worker->lock);
    free(worker);
}

/* The timer may have rung for work that has since been called off. */
static void work_if_due(void *context)
{
    struct worker *worker = context;

    if (worker->os->monotonic_ns(worker->os) < worker->at_ns || !move(worker, ASKED, WORKING))
        return;
    worker->ops->work(worker->state);
    move(worker, WORKING, IDLE);
    announce(worker);
}

static void *serve(void *context)
{
    struct worker *worker = context;

    pthread_setname_np(pthread_self(), worker->ops->name);
    for (uint64_t rings; worker->phase != STOPPED;)
        if (read(worker->timer_fd, &rings, sizeof rings) > 0)
            work_if_due(worker);
    worker->ops->release(worker->state);

    pthread_mutex_lock(&stopping_lock);
    worker->phase = RELEASED;
    announce(worker);
    if (worker->is_left_behind) {
        LIST_REMOVE(worker, link);
        free_worker(worker);
    }
    pthread_mutex_unlock(&stopping_lock);
    return NULL;
}

static int start_thread(struct worker *worker, struct error *err)
{
    if ((worker->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) < 0)
        return error_set(err, errno, "cannot make a timer: %s", strerror(errno));
    return thread_start(&worker->thread, serve, worker, err);
}

int worker_start(const struct system_ops *os, const struct worker_ops *ops, void *state,
                 struct worker **out, struct error *err)
{
    struct worker *worker = malloc(sizeof *worker);

    *out = NULL;
    if (!worker)
        return error_no_memory(err);
    *worker = (struct worker){ os, ops, state, .timer_fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER };
    thread_condition_init(&worker->changed);
    if (!os->call_at && start_thread(worker, err)) {
        free_worker(worker);
        return error_prefix(err, "%s", ops->name);
    }
    *out = worker;
    return 0;
}

/* False if the thread has released the state, and is therefore about to end. */
static bool leave_behind(struct worker *worker, int64_t give_up_ns)
{
    pthread_mutex_lock(&stopping_lock);

    bool is_left = worker->is_left_behind = worker->phase != RELEASED;
    if (is_left) {
        worker->give_up_ns = give_up_ns;
        LIST_INSERT_HEAD(&stopping, worker, link);
        pthread_detach(worker->thread);
    }
    pthread_mutex_unlock(&stopping_lock);
    return is_left;
}

/* A deadline of 0 leaves the waiting to workers_await_release(). */
bool worker_finish(struct worker *worker, int64_t deadline_ns)
{
    if (!worker)
        return true;
    if (worker->os->call_at) {
        worker->os->call_at(worker->os, 0, NULL, worker);
        worker->ops->release(worker->state);
    } else {
        worker->phase = STOPPED;
        thread_set_timer(worker->timer_fd, 0);
        if (deadline_ns)
            await_phase(worker, RELEASED, deadline_ns);
        if (leave_behind(worker, deadline_ns ? INT64_MIN : 0))
            return false;
        pthread_join(worker->thread, NULL);
    }
    free_worker(worker);
    return true;
}

void worker_stop(struct worker *worker)
{
    worker_finish(worker, 0);
}

static bool any_is_worth_waiting_for(int64_t now_ns, int64_t deadline_ns)
{
    bool any = false;

    pthread_mutex_lock(&stopping_lock);
    for (struct worker *worker = LIST_FIRST(&stopping); worker; worker = LIST_NEXT(worker, link)) {
        if (!worker->give_up_ns)
            worker->give_up_ns = now_ns + RELEASE_TAKES_NS;
        any |= now_ns < worker->give_up_ns;
    }
    pthread_mutex_unlock(&stopping_lock);
    return any && now_ns < deadline_ns;
}

void workers_await_release(const struct system_ops *os)
{
    int64_t now_ns = os->monotonic_ns(os), deadline_ns = now_ns + RELEASE_TAKES_NS;

    for (; any_is_worth_waiting_for(now_ns, deadline_ns); now_ns = os->monotonic_ns(os))
        os->wait(os, now_ns + NS_PER_MS, -1);
}

void worker_ask(struct worker *worker, int64_t at_ns)
{
    worker->at_ns = at_ns;
    worker->awaits_result = move(worker, IDLE, ASKED);
    if (worker->os->call_at)
        worker->os->call_at(worker->os, at_ns, work_if_due, worker);
    else
        thread_set_timer(worker->timer_fd, at_ns);
}

enum worker_result worker_claim(struct worker *worker)
{
    bool awaited = worker->awaits_result;

    worker->awaits_result = false;
    if (move(worker, ASKED, IDLE))
        return WORKER_IDLE;
    if (worker->phase == WORKING)
        return WORKER_BUSY;
    return awaited ? WORKER_FRESH : WORKER_IDLE;
}

bool worker_is_idle(const struct worker *worker)
{
    return worker->phase == IDLE;
}

bool worker_await(struct worker *worker, int64_t deadline_ns)
{
    const struct system_ops *os = worker->os;

    if (!os->call_at)
        return await_phase(worker, IDLE, deadline_ns);
    for (int64_t now_ns; worker->phase != IDLE && (now_ns = os->monotonic_ns(os)) < deadline_ns;)
        os->wait(os, now_ns + NS_PER_MS, -1);
    return worker->phase == IDLE;
}
