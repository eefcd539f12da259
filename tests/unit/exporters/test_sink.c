/* Each test plays the server, one request at a time. */
#include "loopback.h"
#include "test.h"

#include "common/os/system_ops.h"
#include "exporters/push/policy.h"
#include "exporters/push/sink.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define POINT(cpu, value) "hpmon_cpu,cpu=" #cpu ",hostname=n1 load=" #value " 99\n"
#define POINT_BYTES (sizeof POINT(0, 1) - 1)

#define WAIT_UNTIL(condition)                                                                      \
    while (!(condition))                                                                           \
    usleep(1000)

static struct sink_settings settings;
static struct sink *sink;
static struct buffer request;
static int listener, connection, log_file, real_stderr;

static struct system_ops os;
static _Atomic int64_t skipped_ns;

static int64_t monotonic_with_skips(const struct system_ops *unused)
{
    (void)unused;
    return linux_os.monotonic_ns(&linux_os) + skipped_ns;
}

static void set_up(void)
{
    static char url[64];
    int port;

    os = linux_os;
    os.monotonic_ns = monotonic_with_skips;
    listener = loopback_bind(&port);
    snprintf(url, sizeof url, "http://127.0.0.1:%d", port);
    settings = (struct sink_settings){ .name = "mock",
                                       .url = url,
                                       .database = "hpmon",
                                       .timeout_ns = 300 * NS_PER_S,
                                       .queue_bytes = 1 << 20,
                                       .batch_points = 5000 };
    real_stderr = dup(STDERR_FILENO);
    log_file = memfd_create("log", 0);
    dup2(log_file, STDERR_FILENO);
}

static void stop(void)
{
    sinks_stop(&sink, 1);
    sink = NULL;
}

static void tear_down(void)
{
    stop();
    dup2(real_stderr, STDERR_FILENO);
    buffer_free(&request);
}

static void start_without_server(void)
{
    struct error err;

    ck_assert_int_eq(sink_open(&os, &settings, &sink, &err), 0);
    sink_release(sink);
}

static void start(void)
{
    ck_assert_int_eq(listen(listener, 8), 0);
    start_without_server();
}

/* Returns when the sink has rendered the snapshot and let go of it. */
static void publish(int cpu_count, double value)
{
    struct snapshot *snapshot = load_snapshot(cpu_count, value);

    sink_publish(sink, snapshot);
    WAIT_UNTIL(snapshot_is_unshared(snapshot));
    snapshot_release(snapshot);
}

static const char *next_body(void)
{
    connection = accept(listener, NULL, NULL);
    return receive_http(connection, &request);
}

static void reply(int status, const char *body)
{
    char text[512];

    snprintf(text, sizeof text,
             "HTTP/1.1 %d X\r\nConnection: close\r\nLocation: /elsewhere\r\n"
             "Content-Length: %zu\r\n\r\n%s",
             status, strlen(body), body);
    send_text(connection, text);
    close(connection);
}

static void expect(const char *body, int status)
{
    const char *sent = next_body();

    ck_assert_str_eq(sent, body);
    reply(status, "");
}

static void wait_for_totals(uint64_t sent, uint64_t dropped, uint64_t failed)
{
    struct sink_stats stats;

    do {
        usleep(1000);
        stats = sink_stats(sink);
    } while (stats.points_sent + stats.points_dropped < sent + dropped ||
             stats.failed_requests < failed);
    ck_assert_uint_eq(stats.points_sent, sent);
    ck_assert_uint_eq(stats.points_dropped, dropped);
    ck_assert_uint_eq(stats.failed_requests, failed);
}

static int times_logged(const char *part)
{
    char log[8192] = "";
    int count = 0;

    ck_assert_int_ge(pread(log_file, log, sizeof log - 1, 0), 0);
    for (const char *at = log; (at = strstr(at, part)); at++)
        count++;
    return count;
}

START_TEST(posts_batches_straight_to_the_write_api)
{
    char proxy[64];
    int port;

    loopback_bind(&port); /* refuses connections */
    snprintf(proxy, sizeof proxy, "http://127.0.0.1:%d", port);
    setenv("http_proxy", proxy, 1);
    unsetenv("no_proxy");
    unsetenv("NO_PROXY");
    settings.database = "a b&c";
    settings.retention_policy = "week";
    settings.batch_points = 2;
    start();
    publish(3, 1);
    expect(POINT(0, 1) POINT(1, 1), 204);
    ASSERT_CONTAINS(request.data, "POST /write?db=a%20b%26c&rp=week HTTP/1.1\r\n");
    ASSERT_CONTAINS(request.data, "\r\nContent-Type: text/plain; charset=utf-8\r\n");
    expect(POINT(2, 1), 200);
    wait_for_totals(3, 0, 0);
    ck_assert_uint_eq(sink_stats(sink).queued_bytes, 0);
    ck_assert_int_eq(times_logged("\n"), 0);
}
END_TEST

START_TEST(sends_fresh_points_first_and_logs_an_outage_once)
{
    start();
    publish(1, 1);
    expect(POINT(0, 1), 500);
    next_body();
    publish(1, 2);
    reply(503, "");
    expect(POINT(0, 2), 204);
    expect(POINT(0, 1), 204);
    wait_for_totals(2, 0, 2);
    ck_assert_int_eq(times_logged("mock: cannot write"), 1);
    ck_assert_int_eq(times_logged("mock: writing works again"), 1);
}
END_TEST

START_TEST(waits_for_a_server_that_starts_late)
{
    start_without_server();
    publish(1, 1);
    WAIT_UNTIL(sink_stats(sink).failed_requests);
    ck_assert_int_eq(times_logged("check that the database is running"), 1);
    ck_assert_int_eq(listen(listener, 8), 0);
    expect(POINT(0, 1), 204);
}
END_TEST

START_TEST(gives_up_a_request_at_the_timeout)
{
    settings.timeout_ns = 100 * NS_PER_MS;
    start();
    publish(1, 1);
    WAIT_UNTIL(sink_stats(sink).failed_requests);
    ck_assert_uint_eq(sink_stats(sink).queued_bytes, POINT_BYTES);
    ck_assert_int_eq(times_logged("timed out"), 1);
}
END_TEST

START_TEST(a_batch_that_is_refused_in_every_rotation_is_logged_once)
{
    settings.batch_points = 1;
    start();
    for (int round = 1; round <= 3; round++) {
        publish(2, 1);
        expect(POINT(0, 1), round == 2 ? 204 : 400);
        expect(POINT(1, 1), round == 2 ? 422 : 204);
        wait_for_totals(round, round, round);
    }
    ck_assert_int_eq(times_logged("\n"), 1);
    publish(1, 2);
    expect(POINT(0, 2), 204);
    wait_for_totals(4, 3, 3);
    ck_assert_int_eq(times_logged("accepted again"), 1);
}
END_TEST

/* As the servers word them. */
static const struct {
    enum sink_api api;
    int status;
    const char *body;
    uint64_t dropped;
} refusals[] = {
    { SINK_API_V1, 400,
      "{\"error\":\"partial write: max-values-per-tag limit exceeded (9/9): measurement=\\\"m\\\" "
      "tag=\\\"t\\\" value=\\\"x dropped=1\\\" dropped=3\"}\n",
      3 },
    { SINK_API_V1, 400,
      "{\"error\":\"partial write: unable to parse 'a': missing fields\\nunable to parse 'b': "
      "missing fields dropped=0\"}\n",
      2 },
    { SINK_API_V2, 422,
      "{\"code\":\"unprocessable entity\",\"message\":\"failure writing points to database: "
      "partial "
      "write: points beyond retention policy dropped=1\"}",
      1 },
    { SINK_API_V3, 400,
      "{\"error\":\"partial write of line protocol occurred\",\"data\":[{\"original_line\":\"a\","
      "\"line_number\":2,\"error_message\":\"No fields were provided\"},{\"original_line\":\"b\","
      "\"line_number\":4,\"error_message\":\"No fields were provided\"}]}",
      2 },
    { SINK_API_V3, 400,
      "{\"error\":\"parsing failed for write_lp endpoint\",\"data\":{\"line_number\":2}}", 5 },
    { SINK_API_V1, 400, "{\"error\":\"partial write: other dropped=99\"}", 5 },
};

START_TEST(counts_a_refusal_by_the_servers_figure)
{
    settings.api = refusals[_i].api;
    start();
    publish(5, 1);
    next_body();
    reply(refusals[_i].status, refusals[_i].body);
    wait_for_totals(5 - refusals[_i].dropped, refusals[_i].dropped, 1);
}
END_TEST

START_TEST(retries_and_ages_follow_the_hosts_clock)
{
    settings.max_age_ns = 3600 * NS_PER_S;
    start();
    publish(1, 1);
    expect(POINT(0, 1), 401);
    wait_for_totals(0, 0, 1);
    skipped_ns = 3601 * NS_PER_S;
    publish(1, 2);
    expect(POINT(0, 2), 204);
    wait_for_totals(1, 1, 1);
}
END_TEST

/* The node gives three points a second, so the backlog gets four and a half. */
START_TEST(by_default_a_backlog_goes_out_faster_than_it_grew)
{
    settings.backlog_rate = POINT_BYTES;
    start();
    publish(6, 1);
    expect(POINT(0, 1) POINT(1, 1) POINT(2, 1) POINT(3, 1) POINT(4, 1) POINT(5, 1), 401);
    wait_for_totals(0, 0, 1);
    skipped_ns = 100 * NS_PER_S;
    publish(300, 2);
    next_body();
    reply(204, "");
    expect(POINT(0, 1) POINT(1, 1) POINT(2, 1) POINT(3, 1), 204);
}
END_TEST

START_TEST(a_format_that_keeps_the_order_sends_the_oldest_first)
{
    const struct sink_metric load = { "l", "load", 1 };

    settings.api = SINK_API_CLUSTERCOCKPIT;
    settings.metrics = (struct sink_metrics){ &load, 1 };
    settings.batch_points = 1;
    start();
    publish(1, 1);
    next_body();
    publish(1, 2);
    reply(503, "");
    for (int value = 1; value <= 2; value++) {
        const char *sent = next_body();

        ASSERT_CONTAINS(sent, value == 1 ? "value=1 " : "value=2 ");
        reply(200, "");
    }
}
END_TEST

START_TEST(halves_a_batch_that_is_too_large)
{
    start();
    publish(4, 1);
    expect(POINT(0, 1) POINT(1, 1) POINT(2, 1) POINT(3, 1), 413);
    expect(POINT(0, 1) POINT(1, 1), 204);
    expect(POINT(2, 1) POINT(3, 1), 413);
    expect(POINT(2, 1), 413);
    expect(POINT(3, 1), 204);
    wait_for_totals(3, 1, 3);
}
END_TEST

/* Sends full batches to a server with a limit, and returns how many it refused. */
static int send_batches(struct batch_limit *limit, int count, size_t server_bytes)
{
    int refused = 0;

    while (count--) {
        bool fits = limit->bytes <= server_bytes;

        (fits ? batch_limit_on_stored : batch_limit_on_too_large)(limit, limit->bytes);
        refused += !fits;
    }
    return refused;
}

START_TEST(batches_grow_back_but_seldom_try_a_fixed_limit)
{
    struct batch_limit limit = batch_limit_new();

    send_batches(&limit, 10, 10000);
    ck_assert_int_le(send_batches(&limit, 2000, 10000), 20);
    send_batches(&limit, 400, SIZE_MAX);
    ck_assert_uint_eq(limit.bytes, 1000000);
}
END_TEST

START_TEST(a_sink_sends_whole_rotations_again_after_a_413)
{
    start();
    publish(2, 1);
    expect(POINT(0, 1) POINT(1, 1), 413);
    for (int i = 0; i < 4; i++) {
        expect(POINT(0, 1), 204);
        expect(POINT(1, 1), 204);
        publish(2, 1);
    }
    expect(POINT(0, 1) POINT(1, 1), 204);
}
END_TEST

static const struct {
    int status;
    const char *body, *remedy;
} misconfigurations[] = {
    { 404, "{\"error\":\"database not found: \\\"hpmon\\\"\"}\n", "CREATE DATABASE \"hpmon\"" },
    { 404, "page not found", "check that url" },
    { 400, "Client sent an HTTP request to an HTTPS server.\n", "start url with https://" },
    { 400, "<html>\r\n<head><title>400 The plain HTTP request was sent to HTTPS port</title>",
      "start url with https://" },
    { 401, "", "credentials" },
    { 301, "", "redirects are not followed" },
};

START_TEST(a_misconfiguration_gets_a_remedy_and_keeps_the_data_for_the_last_flush)
{
    start();
    publish(1, 1);
    next_body();
    reply(misconfigurations[_i].status, misconfigurations[_i].body);
    wait_for_totals(0, 0, 1);
    ck_assert_int_eq(times_logged(misconfigurations[_i].remedy), 1);
    stop();

    const char *flushed = next_body();
    ck_assert_str_eq(flushed, POINT(0, 1));
}
END_TEST

START_TEST(a_full_queue_drops_the_oldest_while_the_server_hangs)
{
    settings.queue_bytes = 5 * POINT_BYTES;
    start();
    publish(1, 1);
    next_body();
    for (int value = 2; value <= 4; value++)
        publish(2, value);
    wait_for_totals(0, 2, 0);
    ck_assert_uint_eq(sink_stats(sink).queued_bytes, 5 * POINT_BYTES);
    reply(500, "");
    expect(POINT(0, 4) POINT(1, 4), 204);
    expect(POINT(0, 1) POINT(0, 3) POINT(1, 3), 204);
    wait_for_totals(5, 2, 1);
    ck_assert_int_eq(times_logged("the queue is full"), 1);
}
END_TEST

START_TEST(the_backlog_keeps_to_its_pace)
{
    settings.backlog_rate = 2 * POINT_BYTES;
    settings.backlog_rate_is_fixed = true;
    start();
    publish(3, 1);
    next_body();
    publish(1, 2);
    reply(503, "");
    expect(POINT(0, 2), 204);

    const char *first = next_body();
    int64_t before_ns = linux_os.monotonic_ns(&linux_os);
    ck_assert_str_eq(first, POINT(0, 1) POINT(1, 1));
    publish(1, 3);
    reply(204, "");
    expect(POINT(0, 3), 204);
    expect(POINT(2, 1), 204);
    ck_assert_int_ge(linux_os.monotonic_ns(&linux_os) - before_ns, NS_PER_S);
}
END_TEST

START_TEST(a_reload_rereads_the_token_and_retries)
{
    char path[64];
    int file = memfd_create("token", 0);

    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    settings.token_file = path;
    dprintf(file, "one\nInjected: header\n");
    start();
    publish(1, 1);
    wait_for_totals(0, 0, 1);

    struct sink_stats stats = sink_stats(sink);
    ck_assert(stats.failing);
    ASSERT_CONTAINS(stats.last_error, "several lines");
    ck_assert_int_eq(times_logged("Injected"), 0);
    ck_assert_int_eq(ftruncate(file, strlen("one\n")), 0);
    sink_reload(sink, NULL);
    expect(POINT(0, 1), 204);
    ASSERT_CONTAINS(request.data, "\r\nAuthorization: Token one\r\n");
    wait_for_totals(1, 0, 1);
    ck_assert(!sink_stats(sink).failing);
}
END_TEST

START_TEST(stops_although_the_server_hangs)
{
    start();
    publish(2, 1);
    next_body();
    publish(1, 2);
    stop(); /* the request's timeout is longer than the test's */
    ck_assert_int_eq(times_logged("stopping with 3 points unsent"), 1);
}
END_TEST

START_TEST(rotations_within_the_spread_share_a_request)
{
    settings.spread_ns = 86400 * NS_PER_S;
    start();
    publish(1, 1);
    publish(1, 2);
    stop();

    const char *flushed = next_body();
    ck_assert_str_eq(flushed, POINT(0, 1) POINT(0, 2));
}
END_TEST

static const struct {
    long status;
    int retry_after_s;
    unsigned failures;
    double chance, seconds;
} delays[] = {
    { 0, 0, 1, 0, 1 },        { 408, 0, 2, 0, 2 },  { 500, 7, 4, 0.5, 6 },
    { 502, 0, 9999, 0, 30 },  { 429, 0, 3, 0, 4 },  { 429, 7, 1, 0.5, 7 },
    { 503, 9999, 1, 0, 300 }, { 403, 0, 1, 0, 30 }, { 405, 0, 1, 0, 30 },
};

START_TEST(backs_off_by_status)
{
    struct push_reply failure = { .status = delays[_i].status,
                                  .retry_after_ns = delays[_i].retry_after_s * NS_PER_S };
    int64_t ns =
        push_retry_delay_ns(&failure, push_outcome_of(&failure, &(struct sink_settings){ 0 }),
                            delays[_i].failures, delays[_i].chance);

    ck_assert_double_eq(ns_to_seconds(ns), delays[_i].seconds);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, posts_batches_straight_to_the_write_api);
    tcase_add_test(tests, sends_fresh_points_first_and_logs_an_outage_once);
    tcase_add_test(tests, waits_for_a_server_that_starts_late);
    tcase_add_test(tests, gives_up_a_request_at_the_timeout);
    tcase_add_test(tests, a_batch_that_is_refused_in_every_rotation_is_logged_once);
    ADD_ROWS(tests, counts_a_refusal_by_the_servers_figure, refusals);
    tcase_add_test(tests, retries_and_ages_follow_the_hosts_clock);
    tcase_add_test(tests, by_default_a_backlog_goes_out_faster_than_it_grew);
    tcase_add_test(tests, a_format_that_keeps_the_order_sends_the_oldest_first);
    tcase_add_test(tests, halves_a_batch_that_is_too_large);
    tcase_add_test(tests, batches_grow_back_but_seldom_try_a_fixed_limit);
    tcase_add_test(tests, a_sink_sends_whole_rotations_again_after_a_413);
    ADD_ROWS(tests, a_misconfiguration_gets_a_remedy_and_keeps_the_data_for_the_last_flush,
             misconfigurations);
    tcase_add_test(tests, a_full_queue_drops_the_oldest_while_the_server_hangs);
    tcase_add_test(tests, the_backlog_keeps_to_its_pace);
    tcase_add_test(tests, a_reload_rereads_the_token_and_retries);
    tcase_add_test(tests, stops_although_the_server_hangs);
    tcase_add_test(tests, rotations_within_the_spread_share_a_request);
    ADD_ROWS(tests, backs_off_by_status, delays);
}
