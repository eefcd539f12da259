#include "agent/sampler.h"

#include "common/os/thread.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define RELEASE_TAKES_NS (250 * NS_PER_MS)

enum phase { IDLE, ASKED, READING, STOPPED };

struct sampler {
    const struct system_ops *os;
    const struct sampler_ops *ops;
    void *state;
    _Atomic enum phase phase;
    _Atomic int64_t at_ns;
    bool awaits_reading; /* the caller's alone */
    int timer_fd;        /* setting it wakes nobody, so a reading costs one wake-up */
    atomic_int users;
};

static atomic_int stopping_threads; /* which belong to the process, and outlive their owners */

static bool move(struct sampler *sampler, enum phase from, enum phase to)
{
    return atomic_compare_exchange_strong(&sampler->phase, &from, to);
}

static void let_go(struct sampler *sampler)
{
    if (atomic_fetch_sub(&sampler->users, 1) > 1)
        return;
    if (sampler->timer_fd >= 0)
        close(sampler->timer_fd);
    free(sampler);
}

/* The timer may have rung for a read that has since been called off. */
static void read_if_due(void *context)
{
    struct sampler *sampler = context;

    if (sampler->os->monotonic_ns(sampler->os) < sampler->at_ns || !move(sampler, ASKED, READING))
        return;
    sampler->ops->read(sampler->state);
    move(sampler, READING, IDLE);
}

static void *serve(void *context)
{
    struct sampler *sampler = context;

    pthread_setname_np(pthread_self(), sampler->ops->name);
    for (uint64_t rings; sampler->phase != STOPPED;)
        if (read(sampler->timer_fd, &rings, sizeof rings) > 0)
            read_if_due(sampler);
    sampler->ops->release(sampler->state);
    let_go(sampler);
    stopping_threads--;
    return NULL;
}

static int start_thread(struct sampler *sampler, struct error *err)
{
    pthread_t thread;

    if ((sampler->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) < 0)
        return error_set(err, errno, "cannot make a timer: %s", strerror(errno));
    sampler->users = 2;

    int rc = thread_start(&thread, serve, sampler, err);
    if (!rc)
        pthread_detach(thread);
    return rc;
}

int sampler_start(const struct system_ops *os, const struct sampler_ops *ops, void *state,
                  struct sampler **out, struct error *err)
{
    struct sampler *sampler = calloc(1, sizeof *sampler);

    *out = NULL;
    if (!sampler)
        return error_no_memory(err);
    *sampler = (struct sampler){ os, ops, state, .timer_fd = -1, .users = 1 };

    if (!os->call_at && start_thread(sampler, err)) {
        sampler->users = 1;
        let_go(sampler);
        return error_prefix(err, "%s", ops->name);
    }
    *out = sampler;
    return 0;
}

void sampler_stop(struct sampler *sampler)
{
    if (!sampler)
        return;
    if (sampler->os->call_at) {
        sampler->os->call_at(sampler->os, 0, NULL, sampler);
        sampler->ops->release(sampler->state);
    } else {
        stopping_threads++;
        sampler->phase = STOPPED;
        thread_set_timer(sampler->timer_fd, 0);
    }
    let_go(sampler);
}

void samplers_await_release(const struct system_ops *os)
{
    int64_t now_ns = os->monotonic_ns(os), deadline_ns = now_ns + RELEASE_TAKES_NS;

    for (; stopping_threads && now_ns < deadline_ns; now_ns = os->monotonic_ns(os))
        os->wait(os, now_ns + NS_PER_MS, -1);
}

void sampler_ask(struct sampler *sampler, int64_t at_ns)
{
    sampler->at_ns = at_ns;
    sampler->awaits_reading = move(sampler, IDLE, ASKED);
    if (sampler->os->call_at)
        sampler->os->call_at(sampler->os, at_ns, read_if_due, sampler);
    else
        thread_set_timer(sampler->timer_fd, at_ns);
}

enum sampler_result sampler_claim(struct sampler *sampler)
{
    bool awaited = sampler->awaits_reading;

    sampler->awaits_reading = false;
    if (move(sampler, ASKED, IDLE))
        return SAMPLER_IDLE;
    if (sampler->phase == READING)
        return SAMPLER_BUSY;
    return awaited ? SAMPLER_FRESH : SAMPLER_IDLE;
}

void sampler_await(const struct sampler *sampler, int64_t deadline_ns)
{
    const struct system_ops *os = sampler->os;

    for (int64_t now_ns; sampler->phase != IDLE && (now_ns = os->monotonic_ns(os)) < deadline_ns;)
        os->wait(os, now_ns + NS_PER_MS, -1);
}
