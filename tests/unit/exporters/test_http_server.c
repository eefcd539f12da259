#include "loopback.h"
#include "test.h"

#include "exporters/http/server.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

static struct http_server *server;
static struct buffer response;
static struct error err;
static int port, client;

static struct listen_address settings = { true, "127.0.0.1", 0, 16, 60 * NS_PER_S, true };

static void start(void)
{
    int rc = http_server_reload(&server, &settings, &err);

    ck_assert_msg(rc == 0, "%s", error_text(&err));
    port = (int)strtol(strrchr(http_server_url(server), ':') + 1, NULL, 10);
    client = loopback_connect(port);
}

static void tear_down(void)
{
    http_server_stop(server);
    buffer_free(&response);
}

static void ask(int fd, const char *request_line)
{
    char request[256];

    snprintf(request, sizeof request,
             "%s HTTP/1.1\r\nHost: n1\r\nAccept: application/openmetrics-text\r\n\r\n",
             request_line);
    send_text(fd, request);
}

/* Always on the same connection, which must therefore be kept alive. */
static const char *fetch(const char *request_line)
{
    ask(client, request_line);
    return receive_http(client, &response);
}

static void publish(int cpu_count, double value)
{
    struct snapshot *snapshot = load_snapshot(cpu_count, value);

    http_server_publish(server, snapshot);
    snapshot_release(snapshot);
}

START_TEST(serves_the_latest_snapshot)
{
    char url[64];

    start();
    snprintf(url, sizeof url, "http://127.0.0.1:%d/metrics", port);
    ck_assert_str_eq(http_server_url(server), url);
    publish(1, 5);
    ck_assert_str_eq(fetch("GET /metrics"), "# HELP hpmon_cpu_load Load.\n"
                                            "# TYPE hpmon_cpu_load gauge\n"
                                            "hpmon_cpu_load{cpu=\"0\"} 5\n");
    ASSERT_CONTAINS(response.data, "HTTP/1.1 200 ");
    ASSERT_CONTAINS(response.data, "\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n");
    publish(1, 6);
    publish(1, 7);
    fetch("GET /metrics?x=1");
    ASSERT_CONTAINS(response.data, "} 7\n");
}
END_TEST

START_TEST(holds_a_snapshot_only_until_it_is_rendered_or_replaced)
{
    struct snapshot *first = load_snapshot(1, 1), *second = load_snapshot(1, 2);

    start();
    http_server_publish(server, first);
    ck_assert(!snapshot_is_unshared(first));
    http_server_publish(server, second);
    ck_assert(snapshot_is_unshared(first));
    fetch("GET /metrics");
    ck_assert(!snapshot_is_unshared(second));
    fetch("GET /page/data.json");
    ASSERT_CONTAINS(response.data, "{\"labels\":{\"cpu\":\"0\"},\"value\":2}");
    ck_assert(snapshot_is_unshared(second));
    second->values[0] = 3; /* refilled, but not published */
    fetch("GET /metrics");
    ASSERT_CONTAINS(response.data, "} 2\n");
    snapshot_release(first);
    snapshot_release(second);
}
END_TEST

static const struct {
    const char *request, *status, *part;
} pages[] = {
    { "GET /metrics", "HTTP/1.1 503 ", "Retry-After: 2\r\n" },
    { "GET /", "HTTP/1.1 200 ", "<a href=\"metrics\">" },
    { "GET /", "HTTP/1.1 200 ", "Content-Security-Policy: default-src 'none'; " },
    { "GET /page/main.js", "HTTP/1.1 200 ", "Content-Type: text/javascript" },
    { "GET /page/data.json", "HTTP/1.1 503 ", "Retry-After: 2\r\n" },
    { "GET /page/../metrics", "HTTP/1.1 404 ", "No such page" },
    { "GET /-/healthy", "HTTP/1.1 200 ", "Healthy" },
    { "GET /-/ready", "HTTP/1.1 503 ", "No metrics yet" },
    { "GET /metric", "HTTP/1.1 404 ", "/metrics" },
    { "POST /metrics", "HTTP/1.1 405 ", "Allow: GET, HEAD\r\n" },
};

START_TEST(answers_before_the_first_snapshot)
{
    start();
    fetch(pages[_i].request);
    ASSERT_CONTAINS(response.data, pages[_i].status);
    ASSERT_CONTAINS(response.data, pages[_i].part);
}
END_TEST

START_TEST(a_slow_client_keeps_its_page_and_delays_nobody)
{
    start();
    publish(300000, 1); /* more than the sockets' buffers hold */

    int slow = loopback_connect(port);
    ask(slow, "GET /metrics");
    ck_assert_int_eq(recv(slow, &(char){ 0 }, 1, MSG_PEEK), 1);
    publish(1, 2);
    fetch("GET /metrics");
    ASSERT_CONTAINS(response.data, "} 2\n");
    ck_assert_str_eq(strrchr(receive_http(slow, &response), '{'), "{cpu=\"299999\"} 1\n");
}
END_TEST

START_TEST(is_ready_from_the_first_snapshot_on)
{
    start();
    publish(1, 1);
    ck_assert_str_eq(fetch("GET /-/ready"), "Ready.\n");
    fetch("GET /metrics");
    ck_assert_str_eq(fetch("GET /-/ready"), "Ready.\n");
}
END_TEST

static const struct {
    const char *accepted;
    bool offered, gzip;
} codings[] = {
    { "gzip", true, true },          { "br, GZIP ; q=0.001", true, true },
    { "gzip;q=1.0", true, true },    { "gzip", false, false },
    { "gzip;q=0", true, false },     { "gzip; Q=0.000, br;q=1", true, false },
    { "gzipped, br,", true, false }, { "", true, false },
};

START_TEST(compresses_only_on_request)
{
    settings.gzip = codings[_i].offered;
    start();
    publish(1, 1);
    send_text(client, "GET /metrics HTTP/1.1\r\nHost: n1\r\nAccept-Encoding: ");
    send_text(client, codings[_i].accepted);
    send_text(client, "\r\n\r\n");
    ck_assert_int_eq(!strncmp(receive_http(client, &response), "\x1f\x8b", 2), codings[_i].gzip);
}
END_TEST

static bool is_closed(int fd)
{
    ssize_t count = recv(fd, &(char){ 0 }, 1, 0);

    return !count || (count < 0 && errno == ECONNRESET);
}

START_TEST(silent_clients_push_out_each_other_and_no_scraper)
{
    start();
    fetch("GET /");

    int first = loopback_connect(port), kept = client;
    for (int i = 0; i < 50; i++)
        loopback_connect(port);
    client = loopback_connect(port);
    fetch("GET /");
    ck_assert(is_closed(first));
    client = kept;
    fetch("GET /");
}
END_TEST

START_TEST(a_new_scraper_has_time_to_ask_among_served_clients)
{
    start();
    for (int i = 0; i < 20; i++, client = loopback_connect(port))
        fetch("GET /");

    int hesitant = client;
    for (int i = 0; i < 20; i++) {
        client = loopback_connect(port);
        fetch("GET /");
    }
    client = hesitant;
    fetch("GET /");
}
END_TEST

START_TEST(a_client_that_does_not_read_is_cut_off)
{
    /* Built before the client connects, since it may take longer than the timeout. */
    struct snapshot *huge = load_snapshot(300000, 1);

    settings.request_timeout_ns = NS_PER_S;
    start();
    http_server_publish(server, huge);
    snapshot_release(huge);
    ask(client, "GET /metrics");
    ck_assert_int_eq(poll(&(struct pollfd){ client, POLLRDHUP }, 1, -1), 1);
}
END_TEST

START_TEST(a_reload_moves_the_server_or_changes_nothing)
{
    int taken_port, taken = loopback_bind(&taken_port);

    start();
    publish(1, 5);
    ck_assert_int_eq(listen(taken, 1), 0);
    settings.port = (uint16_t)taken_port;
    ck_assert_int_eq(http_server_reload(&server, &settings, &err), -EADDRINUSE);
    client = loopback_connect(port);
    fetch("GET /metrics");
    close(taken);
    ck_assert_int_eq(http_server_reload(&server, &settings, &err), 0);
    ck_assert(is_closed(client));
    settings.host = "::ffff:127.0.0.1"; /* overlaps the address that it has */
    ck_assert_int_eq(http_server_reload(&server, &settings, &err), 0);
    client = loopback_connect(taken_port);
    fetch("GET /metrics");
    ASSERT_CONTAINS(response.data, "} 5\n");
    settings.enabled = false;
    ck_assert_int_eq(http_server_reload(&server, &settings, &err), 0);
    ck_assert_ptr_null(server);
}
END_TEST

START_TEST(starts_beside_more_descriptors_than_select_takes)
{
    struct rlimit limit;

    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = 2048;
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
    for (int i = 0; i < 1100; i++)
        ck_assert_int_ge(open("/dev/null", O_RDONLY), 0);
    start();
    fetch("GET /");
    ASSERT_CONTAINS(response.data, "HTTP/1.1 200 ");
}
END_TEST

START_TEST(a_port_in_use_gets_a_remedy_and_is_free_after_a_stop)
{
    struct http_server *second = NULL;

    start();
    fetch("GET /");

    struct listen_address same = settings;
    same.port = (uint16_t)port;
    ck_assert_int_eq(http_server_reload(&second, &same, &err), -EADDRINUSE);
    ck_assert_ptr_null(second);
    ASSERT_CONTAINS(err.message, "cannot listen on 127.0.0.1:");
    ASSERT_CONTAINS(err.remedy, "--listen");
    http_server_stop(server);
    server = NULL;
    ck_assert_int_eq(http_server_reload(&server, &same, &err), 0);
}
END_TEST

static atomic_bool holds_wake_ups, is_held;

/* In place of libc's, to hold the server's thread just before it takes its wake-ups. */
int eventfd_read(int fd, eventfd_t *value)
{
    if (atomic_exchange(&holds_wake_ups, false)) {
        is_held = true;
        usleep(100 * 1000);
    }
    return read(fd, value, sizeof *value) == sizeof *value ? 0 : -1;
}

START_TEST(stops_while_its_thread_takes_an_earlier_wake_up)
{
    holds_wake_ups = true;
    ck_assert_int_eq(http_server_reload(&server, &settings, &err), 0);
    while (!is_held)
        usleep(1000);
    ck_assert_int_eq(http_server_reload(&server, &(struct listen_address){ 0 }, &err), 0);
}
END_TEST

START_TEST(leaves_signals_to_the_program)
{
    sigset_t term;

    start();
    fetch("GET /");
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &term, NULL);
    kill(getpid(), SIGTERM); /* fatal if the server's thread took it */
    ck_assert_int_eq(sigwaitinfo(&term, NULL), SIGTERM);
}
END_TEST

START_TEST(an_endpoint_that_is_off_is_no_server)
{
    ck_assert_int_eq(http_server_reload(&server, &(struct listen_address){ 0 }, &err), 0);
    ck_assert_ptr_null(server);
    publish(1, 1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, tear_down);
    tcase_add_test(tests, serves_the_latest_snapshot);
    tcase_add_test(tests, holds_a_snapshot_only_until_it_is_rendered_or_replaced);
    ADD_ROWS(tests, answers_before_the_first_snapshot, pages);
    tcase_add_test(tests, a_slow_client_keeps_its_page_and_delays_nobody);
    tcase_add_test(tests, is_ready_from_the_first_snapshot_on);
    ADD_ROWS(tests, compresses_only_on_request, codings);
    tcase_add_test(tests, silent_clients_push_out_each_other_and_no_scraper);
    tcase_add_test(tests, a_new_scraper_has_time_to_ask_among_served_clients);
    tcase_add_test(tests, a_client_that_does_not_read_is_cut_off);
    tcase_add_test(tests, a_reload_moves_the_server_or_changes_nothing);
    tcase_add_test(tests, starts_beside_more_descriptors_than_select_takes);
    tcase_add_test(tests, a_port_in_use_gets_a_remedy_and_is_free_after_a_stop);
    tcase_add_test(tests, stops_while_its_thread_takes_an_earlier_wake_up);
    tcase_add_test(tests, leaves_signals_to_the_program);
    tcase_add_test(tests, an_endpoint_that_is_off_is_no_server);
}
