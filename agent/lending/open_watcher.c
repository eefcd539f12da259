#include "agent/lending/open_watcher.h"

#include "agent/lending/kprobe.h"
#include "common/os/worker.h"
#include "common/trouble.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Each pass over the records is followed by a rest. Meanwhile, a full ring drops what comes. */
enum { PROCESSES_PER_PASS = 16, REST_MS = 10, REST_MS_PER_PROCESS = 4 };

struct open_watcher {
    const struct system_ops *os;
    int order_fd, epoll_fd, pipe[2];
    struct worker *worker;
    atomic_bool stopping;
    atomic_int watched;

    pthread_mutex_t lock; /* held only to copy `wanted` */
    struct cpuset wanted;

    /* The thread's own. */
    struct cpuset cpus; /* that have a kprobe */
    int next_cpu;       /* they take turns, so that a storm on one hides nothing on another */
    struct trouble unwatched;
    struct kprobe kprobes[MAX_CPUS];
};

static int add_probe(struct open_watcher *w, int cpu, struct error *err)
{
    struct kprobe *kprobe = &w->kprobes[cpu];
    int rc = kprobe_start(kprobe, w->os, cpu, err);

    if (rc || !epoll_ctl(w->epoll_fd, EPOLL_CTL_ADD, kprobe->fd, &(struct epoll_event){ EPOLLIN }))
        return rc;
    rc = error_set(err, errno, "cannot wait for a kprobe: %s", strerror(errno));
    kprobe_close(kprobe, w->os);
    return rc;
}

static void follow_order(struct open_watcher *w)
{
    struct error err = { 0 };

    pthread_mutex_lock(&w->lock);

    const struct cpuset wanted = w->wanted;
    pthread_mutex_unlock(&w->lock);
    CPUSET_FOR_EACH(cpu, &w->cpus)
        if (!cpuset_has(&wanted, cpu) || kprobe_is_dead(&w->kprobes[cpu], w->os))
            kprobe_close(&w->kprobes[cpu], w->os);
    w->cpus = (struct cpuset){ 0 };
    CPUSET_FOR_EACH(cpu, &wanted)
        if (w->kprobes[cpu].ring || !add_probe(w, cpu, &err))
            cpuset_add(&w->cpus, cpu);
    w->watched = cpuset_count(&w->cpus);
    if (err.code)
        trouble_begin(&w->unwatched,
                      "on %d of the CPUs, profilers get the counters only through `hpmon lend`: %s",
                      cpuset_count(&wanted) - w->watched, error_text(&err));
    else
        w->unwatched = (struct trouble){ 0 };
}

/* Returns how many processes it has reported. */
static int report_callers(struct open_watcher *w)
{
    int reported = 0;

    for (int idle = 0, count = w->watched; idle < count && reported < PROCESSES_PER_PASS;) {
        int cpu = cpuset_next(&w->cpus, w->next_cpu);

        cpu = cpu < 0 ? cpuset_next(&w->cpus, 0) : cpu;
        w->next_cpu = cpu + 1;

        pid_t pid = kprobe_next(&w->kprobes[cpu]);
        idle = pid ? 0 : idle + 1;
        reported += pid != 0;
        if (pid && write(w->pipe[1], &pid, sizeof pid) < 0)
            break; /* the measuring thread is stuck */
    }
    return reported;
}

/* A kprobe is readable only once for a record, so the thread sleeps only after a pass found none.
 */
static void watch(void *argument)
{
    struct open_watcher *w = argument;

    while (!w->stopping) {
        if (!eventfd_read(w->order_fd, &(eventfd_t){ 0 }))
            follow_order(w);

        int reported = report_callers(w);
        poll(&(struct pollfd){ w->order_fd, POLLIN }, 1, REST_MS + reported * REST_MS_PER_PROCESS);
        if (!reported && !w->stopping)
            epoll_wait(w->epoll_fd, &(struct epoll_event){ 0 }, 1, -1);
    }
    CPUSET_FOR_EACH(cpu, &w->cpus)
        kprobe_close(&w->kprobes[cpu], w->os);
}

static bool open_descriptors(struct open_watcher *w)
{
    return (w->order_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) >= 0 &&
           (w->epoll_fd = epoll_create1(EPOLL_CLOEXEC)) >= 0 &&
           !epoll_ctl(w->epoll_fd, EPOLL_CTL_ADD, w->order_fd, &(struct epoll_event){ EPOLLIN }) &&
           !pipe2(w->pipe, O_NONBLOCK | O_CLOEXEC);
}

int open_watcher_start(const struct system_ops *os, struct open_watcher **out, struct error *err)
{
    static const struct worker_ops ops = { "hpmon-watcher", watch };
    struct open_watcher *w = calloc(1, sizeof *w);

    *out = NULL;
    if (!w)
        return error_no_memory(err);
    w->os = os;
    w->order_fd = w->epoll_fd = w->pipe[0] = w->pipe[1] = -1;
    w->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;

    if (open_descriptors(w) ? worker_run(&ops, w, &w->worker, err)
                            : error_set(err, errno, "%s", strerror(errno))) {
        open_watcher_stop(w);
        return error_prefix(err, "cannot watch for profilers");
    }
    *out = w;
    return 0;
}

void open_watcher_stop(struct open_watcher *w)
{
    if (!w)
        return;
    w->stopping = true;
    if (w->worker)
        eventfd_write(w->order_fd, 1);
    worker_finish(w->worker, INT64_MAX);

    const int fds[] = { w->order_fd, w->epoll_fd, w->pipe[0], w->pipe[1] };
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
    free(w);
}

void open_watcher_aim(struct open_watcher *w, const struct cpuset *cpus)
{
    pthread_mutex_lock(&w->lock);
    w->wanted = *cpus;
    pthread_mutex_unlock(&w->lock);
    eventfd_write(w->order_fd, 1);
}

int open_watcher_cpus(const struct open_watcher *w)
{
    return w ? w->watched : 0;
}

int open_watcher_fd(const struct open_watcher *w)
{
    return w->pipe[0];
}

pid_t open_watcher_take(struct open_watcher *w)
{
    pid_t pid;

    return w && read(w->pipe[0], &pid, sizeof pid) == sizeof pid ? pid : 0;
}
