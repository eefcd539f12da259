#include "exporters/influx_delivery.h"

#include "common/host.h"
#include "common/log.h"
#include "exporters/influx_policy.h"
#include "exporters/line_protocol.h"
#include "exporters/line_queue.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { MAX_BATCH_BYTES = 1000 * 1000, SMALL_BATCH_BYTES = 64 * 1024 };

#define NEVER INT64_MAX

/* A loss is logged once, until the queue has run empty without another. Clearing it at the next
 * success would log every rotation when one of its batches is always refused. */
struct loss {
    bool logged, recent;
};

struct delivery {
    char *name, *database;
    size_t batch_points;
    int64_t spread_ns;
    struct influx_client *client;
    struct buffer rendered;
    struct line_queue queue;
    struct sink_stats stats;

    struct buffer batch;
    size_t sending;     /* the points in the batch while its request runs, else 0 */
    size_t batch_bytes; /* shrinks to what the server takes */
    int64_t next_request_ns, flush_end_ns;
    unsigned failures; /* in a row */
    unsigned short random[3];

    unsigned logged_outcomes; /* a bit for each kind of failure since the last success */
    struct loss overflow, refusal;
};

static int64_t now_ns(void)
{
    return host_linux.monotonic_ns(&host_linux);
}

int delivery_open(const struct sink_settings *settings, struct delivery **out, struct error *err)
{
    struct delivery *delivery = malloc(sizeof *delivery);
    int64_t seed = now_ns();

    if (!delivery)
        return error_no_memory(err);
    *delivery = (struct delivery){ .name = strdup(settings->name),
                                   .database = strdup(settings->database),
                                   .batch_points = settings->batch_points,
                                   .spread_ns = settings->spread_ns,
                                   .queue.limit_bytes = settings->queue_bytes,
                                   .batch_bytes = MAX_BATCH_BYTES,
                                   .flush_end_ns = NEVER };
    memcpy(delivery->random, &seed, sizeof delivery->random);

    int rc = delivery->name && delivery->database
                 ? influx_client_open(settings, &delivery->client, err)
                 : error_no_memory(err);
    if (rc)
        delivery_close(delivery);
    else
        *out = delivery;
    return rc;
}

/* Counts the points, and returns true if their loss is news. */
static bool lose(struct delivery *delivery, struct loss *loss, size_t points)
{
    bool news = points && !loss->logged;

    delivery->stats.points_dropped += points;
    if (points)
        *loss = (struct loss){ .logged = true, .recent = true };
    return news;
}

static void lose_to_overflow(struct delivery *delivery, size_t points)
{
    if (lose(delivery, &delivery->overflow, points))
        log_warning("%s: the queue is full, so the oldest points are dropped; a larger "
                    "queue_size outlasts a longer outage",
                    delivery->name);
}

static void review_loss(const struct delivery *delivery, struct loss *loss, const char *recovery)
{
    if (loss->logged && !loss->recent)
        log_info("%s: %s", delivery->name, recovery);
    *loss = (struct loss){ .logged = loss->recent };
}

/* All nodes publish at the same instant, so each waits for its own share of the spread. */
static int64_t host_offset_ns(const char *hostname, int64_t spread_ns)
{
    uint32_t hash = 0;

    /* A multiplier of 2^32 over the golden ratio sets consecutive names far apart. */
    for (const char *c = hostname; *c; c++)
        hash = (hash + (unsigned char)*c) * UINT32_C(2654435769);
    return (int64_t)((double)spread_ns * hash / 0x1p32);
}

void delivery_add(struct delivery *delivery, const struct snapshot *snapshot)
{
    if (!delivery->queue.lines && !delivery->sending && !delivery->failures)
        delivery->next_request_ns =
            now_ns() + host_offset_ns(snapshot->hostname, delivery->spread_ns);
    if (line_protocol_render(snapshot, &delivery->rendered))
        delivery->stats.points_dropped += line_protocol_count(snapshot);
    else
        lose_to_overflow(delivery, line_queue_add(&delivery->queue, &delivery->rendered));
}

static void put_batch_back(struct delivery *delivery)
{
    lose_to_overflow(delivery, line_queue_put_back(&delivery->queue, &delivery->batch));
}

static void log_reply(const struct delivery *delivery, const char *consequence,
                      const struct influx_reply *reply)
{
    struct error err;

    influx_explain(reply, delivery->database, &err);
    log_warning("%s: %s: %s", delivery->name, consequence, error_text(&err));
}

static void on_stored(struct delivery *delivery)
{
    delivery->stats.points_sent += delivery->sending;
    if (delivery->logged_outcomes)
        log_info("%s: writing works again", delivery->name);
    delivery->logged_outcomes = delivery->failures = 0;
    if (delivery->queue.lines)
        return;
    review_loss(delivery, &delivery->overflow, "the queue no longer overflows");
    review_loss(delivery, &delivery->refusal, "all points are accepted again");
}

static void on_refused(struct delivery *delivery, const struct influx_reply *reply)
{
    if (lose(delivery, &delivery->refusal, delivery->sending))
        log_reply(delivery, "points were refused and are dropped", reply);
    if (!delivery->queue.lines) /* or the next rotation could not show a recovery */
        delivery->refusal.recent = false;
}

static void on_failed(struct delivery *delivery, const struct influx_reply *reply)
{
    unsigned bit = 1U << influx_outcome_of(reply);

    if (!(delivery->logged_outcomes & bit))
        log_reply(delivery, "cannot write, so points are queued", reply);
    delivery->logged_outcomes |= bit;
    /* A server that finds a body too large may hang up before we have read its 413. */
    if (reply->upload_broke && delivery->batch.length > SMALL_BATCH_BYTES)
        delivery->batch_bytes = delivery->batch.length / 2;
    put_batch_back(delivery);
    delivery->next_request_ns =
        now_ns() + influx_retry_delay_ns(reply, ++delivery->failures, erand48(delivery->random));
    if (delivery->flush_end_ns != NEVER)
        delivery->flush_end_ns = 0;
}

static void on_reply(struct delivery *delivery, const struct influx_reply *reply)
{
    enum influx_outcome outcome = influx_outcome_of(reply);

    delivery->stats.failed_requests += outcome != INFLUX_STORED;
    if (outcome == INFLUX_STORED) {
        on_stored(delivery);
    } else if (outcome == INFLUX_TOO_LARGE && delivery->sending > 1) {
        delivery->batch_bytes = delivery->batch.length / 2;
        put_batch_back(delivery);
    } else if (outcome == INFLUX_TOO_LARGE || outcome == INFLUX_REFUSED) {
        on_refused(delivery, reply);
    } else {
        on_failed(delivery, reply);
    }
    delivery->sending = 0;
}

static void start_request(struct delivery *delivery)
{
    delivery->sending = line_queue_take(&delivery->queue, delivery->batch_points,
                                        delivery->batch_bytes, &delivery->batch);
    if (delivery->sending)
        influx_client_post(delivery->client, &delivery->batch);
    else /* out of memory */
        delivery->next_request_ns = now_ns() + NS_PER_S;
}

static int64_t next_start_ns(const struct delivery *delivery)
{
    return delivery->queue.lines && !delivery->sending ? delivery->next_request_ns : NEVER;
}

void delivery_step(struct delivery *delivery, int wake_fd)
{
    if (next_start_ns(delivery) <= now_ns())
        start_request(delivery);

    int64_t left_ms = (MIN(next_start_ns(delivery), delivery->flush_end_ns) - now_ns()) / NS_PER_MS;
    const struct influx_reply *reply =
        influx_client_wait(delivery->client, wake_fd, (int)MAX(0, MIN(left_ms + 1, INT_MAX)));
    if (reply)
        on_reply(delivery, reply);
}

struct sink_stats delivery_stats(const struct delivery *delivery)
{
    struct sink_stats stats = delivery->stats;

    stats.queued_bytes = delivery->queue.bytes + (delivery->sending ? delivery->batch.length : 0);
    return stats;
}

void delivery_begin_flush(struct delivery *delivery, int64_t duration_ns)
{
    delivery->next_request_ns = 0;
    delivery->flush_end_ns = now_ns() + duration_ns;
}

bool delivery_is_flushed(const struct delivery *delivery)
{
    return (!delivery->queue.lines && !delivery->sending) || now_ns() >= delivery->flush_end_ns;
}

void delivery_close(struct delivery *delivery)
{
    if (!delivery)
        return;

    size_t unsent = delivery->queue.lines + delivery->sending;
    if (unsent)
        log_warning("%s: stopping with %zu points unsent", delivery->name, unsent);
    influx_client_close(delivery->client);
    line_queue_free(&delivery->queue);
    buffer_free(&delivery->batch);
    buffer_free(&delivery->rendered);
    free(delivery->database);
    free(delivery->name);
    free(delivery);
}
