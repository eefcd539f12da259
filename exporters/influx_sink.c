/* The sink's thread, and what passes between it and the one that measures. */
#include "exporters/influx_sink.h"

#include "exporters/influx_delivery.h"
#include "exporters/line_protocol.h"
#include "exporters/signals.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* The inbox fills only while the thread gets no CPU time. */
enum { INBOX_SIZE = 64 };

struct influx_sink {
    struct delivery *delivery; /* the thread's own while it runs */
    pthread_t thread;
    int wake_fd;
    atomic_bool stopping;

    pthread_mutex_t lock; /* for the rest; never held over a system call or a rendering */
    struct snapshot *inbox[INBOX_SIZE];
    size_t oldest, count;
    uint64_t points_not_taken;
    struct sink_stats stats;
};

/* With the lock held. */
static struct snapshot *remove_oldest(struct influx_sink *sink)
{
    struct snapshot *snapshot = sink->inbox[sink->oldest];

    if (!sink->count)
        return NULL;
    sink->oldest = (sink->oldest + 1) % INBOX_SIZE;
    sink->count--;
    return snapshot;
}

/* Hands over the latest figures, and takes a snapshot if one waits. */
static struct snapshot *exchange(struct influx_sink *sink)
{
    pthread_mutex_lock(&sink->lock);
    sink->stats = delivery_stats(sink->delivery);

    struct snapshot *snapshot = remove_oldest(sink);
    pthread_mutex_unlock(&sink->lock);
    return snapshot;
}

/* Returns true if the sink is to stop, in which case all that was published is in the queue. */
static bool empty_inbox(struct influx_sink *sink)
{
    eventfd_t wakeups;

    eventfd_read(sink->wake_fd, &wakeups);

    bool stopping = atomic_load(&sink->stopping);
    for (struct snapshot *snapshot; (snapshot = exchange(sink)); snapshot_release(snapshot))
        delivery_add(sink->delivery, snapshot);
    return stopping;
}

static void *run(void *context)
{
    struct influx_sink *sink = context;

    pthread_setname_np(pthread_self(), "hpmon-push");
    while (!empty_inbox(sink))
        delivery_step(sink->delivery, sink->wake_fd);
    delivery_begin_flush(sink->delivery, NS_PER_S);
    while (!delivery_is_flushed(sink->delivery)) {
        delivery_step(sink->delivery, sink->wake_fd);
        empty_inbox(sink); /* clears a wakeup that came after its request to stop was seen */
    }
    return NULL;
}

static int start_thread(struct influx_sink *sink, struct error *err)
{
    sink->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    int code = errno;
    if (sink->wake_fd >= 0) {
        sigset_t mask = signals_block();

        code = pthread_create(&sink->thread, NULL, run, sink);
        signals_restore(&mask);
        if (!code)
            return 0;
    }
    return error_set(err, code, "cannot start a thread: %s", strerror(code));
}

static void destroy(struct influx_sink *sink)
{
    delivery_close(sink->delivery);
    if (sink->wake_fd >= 0)
        close(sink->wake_fd);
    pthread_mutex_destroy(&sink->lock);
    free(sink);
}

int influx_sink_start(const struct sink_settings *settings, struct influx_sink **out,
                      struct error *err)
{
    struct influx_sink *sink = malloc(sizeof *sink);

    *out = NULL;
    if (!sink)
        return error_no_memory(err);
    *sink = (struct influx_sink){ .wake_fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER };
    if (delivery_open(settings, &sink->delivery, err) || start_thread(sink, err)) {
        destroy(sink);
        return error_prefix(err, "%s", settings->name);
    }
    *out = sink;
    return 0;
}

void influx_sink_publish(struct influx_sink *sink, struct snapshot *snapshot)
{
    struct snapshot *displaced = NULL;

    pthread_mutex_lock(&sink->lock);
    if (sink->count == INBOX_SIZE) {
        displaced = remove_oldest(sink);
        sink->points_not_taken += line_protocol_count(displaced);
    }
    sink->inbox[(sink->oldest + sink->count++) % INBOX_SIZE] = snapshot_retain(snapshot);
    pthread_mutex_unlock(&sink->lock);
    snapshot_release(displaced);
    eventfd_write(sink->wake_fd, 1);
}

struct sink_stats influx_sink_stats(struct influx_sink *sink)
{
    pthread_mutex_lock(&sink->lock);

    struct sink_stats stats = sink->stats;
    stats.points_dropped += sink->points_not_taken;
    pthread_mutex_unlock(&sink->lock);
    return stats;
}

void influx_sink_stop(struct influx_sink *sink)
{
    if (!sink)
        return;
    atomic_store(&sink->stopping, true);
    eventfd_write(sink->wake_fd, 1);
    pthread_join(sink->thread, NULL);
    destroy(sink);
}
