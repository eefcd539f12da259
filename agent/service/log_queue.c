#include "agent/service/log_queue.h"

#include "common/log.h"
#include "common/os/worker.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { QUEUE_BYTES = 64 << 10 };

static struct {
    pthread_mutex_t lock;
    struct worker *writer;
    size_t length;
    uint64_t left_out; /* after the lines that wait */
    _Atomic uint64_t dropped;
} queue = { PTHREAD_MUTEX_INITIALIZER };

static char waiting[QUEUE_BYTES], taken[QUEUE_BYTES];

static void add_line(const char *line, size_t length)
{
    pthread_mutex_lock(&queue.lock);
    if (length <= QUEUE_BYTES - queue.length) {
        memcpy(waiting + queue.length, line, length);
        queue.length += length;
        if (queue.writer)
            worker_nudge(queue.writer);
    } else {
        queue.left_out++;
        queue.dropped++;
    }
    pthread_mutex_unlock(&queue.lock);
}

/* One at a time, so that a pipe keeps each whole among those of other processes. */
static void write_lines(const char *lines, size_t length)
{
    for (const char *next, *end = lines + length; lines < end; lines = next) {
        next = (const char *)rawmemchr(lines, '\n') + 1;
        if (log_write(lines, (size_t)(next - lines)))
            queue.dropped++;
    }
}

static void write_queue(void *unused)
{
    (void)unused;
    for (;;) {
        pthread_mutex_lock(&queue.lock);

        size_t length = queue.length;
        uint64_t left_out = queue.left_out;
        memcpy(taken, waiting, length);
        queue.length = queue.left_out = 0;
        pthread_mutex_unlock(&queue.lock);
        if (!length)
            return;
        if (left_out)
            log_warning("left out %" PRIu64 " lines, since standard error was blocked", left_out);
        write_lines(taken, length);
    }
}

static void flush(void)
{
    if (queue.writer)
        worker_await(queue.writer, worker_deadline(NS_PER_S));
    else
        write_queue(NULL); /* the start has failed, and this says why */
}

void log_queue_open(void)
{
    if (!atexit(flush))
        log_redirect(add_line);
}

int log_queue_start(struct error *err)
{
    static const struct worker_ops ops = { "hpmon-log", write_queue };

    pthread_mutex_lock(&queue.lock);

    int rc = worker_run(&ops, NULL, &queue.writer, err);
    pthread_mutex_unlock(&queue.lock);
    return rc;
}

uint64_t log_queue_dropped(void)
{
    return queue.dropped;
}
