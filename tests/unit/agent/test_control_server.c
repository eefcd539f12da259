/* The control socket's thread, with this one as the measuring loop. */
#include "test.h"

#include "agent/control/allowance.h"
#include "agent/control/server.h"

#include <poll.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

enum { COSTLY_MS = 4, FLOOD = 24 };

static int costly_answers, cheap_answers;

static int64_t thread_ms(void)
{
    struct timespec time;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000 + time.tv_nsec / NS_PER_MS;
}

static int answer(const struct control_context *context, const struct control_call *call,
                  struct buffer *body, struct error *err)
{
    bool is_costly = call->request.verb->takes_argument;

    (void)context, (void)body, (void)err;
    for (int64_t start = thread_ms(); is_costly && thread_ms() - start <= COSTLY_MS;)
        continue;
    ++*(is_costly ? &costly_answers : &cheap_answers);
    return 0;
}

static int open_listener(void)
{
    const sa_family_t any_name = AF_UNIX;
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);

    ck_assert(listener >= 0 && !bind(listener, (const void *)&any_name, sizeof any_name));
    ck_assert(!listen(listener, 2 * FLOOD));
    return listener;
}

static int ask(int listener, const char *line)
{
    struct sockaddr_un address;
    socklen_t length = sizeof address;
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);

    ck_assert(fd >= 0 && !getsockname(listener, (struct sockaddr *)&address, &length));
    ck_assert(!connect(fd, (struct sockaddr *)&address, length));
    ck_assert_int_gt(write(fd, line, strlen(line)), 0);
    return fd;
}

static void answer_until(struct control_server *server, const int *answers, int count)
{
    while (*answers < count) {
        poll(&(struct pollfd){ control_server_fd(server), POLLIN }, 1, -1);
        control_server_answer(server, NULL);
    }
}

START_TEST(a_flood_gets_its_allowance_and_holds_up_no_other_verb)
{
    static const struct control_verb verbs[] = { { "costly", answer, .takes_argument = true },
                                                 { "cheap", answer },
                                                 { 0 } };
    int listener = open_listener(), clients[FLOOD + 1];
    struct control_server *server;
    struct error err;

    for (int i = 0; i <= FLOOD; i++)
        clients[i] = ask(listener, i < FLOOD ? "costly\n" : "cheap\n");

    int64_t start_ns = linux_os.monotonic_ns(&linux_os);
    ck_assert(!control_server_start(listener, verbs, &server, &err));
    answer_until(server, &cheap_answers, 1);
    answer_until(server, &costly_answers, 15);

    /* 50 ms and 1 % of the time, or two a second. A busy machine only lowers the count. */
    double seconds = ns_to_seconds(linux_os.monotonic_ns(&linux_os) - start_ns);
    ck_assert_double_le(costly_answers, 1 + (50 + 10 * seconds) / COSTLY_MS);
    control_server_stop(server);
    for (int i = 0; i <= FLOOD; i++)
        close(clients[i]);
    close(listener);
}
END_TEST

static int answer_after_the_cheap_one(const struct control_context *context,
                                      const struct control_call *call, struct buffer *body,
                                      struct error *err)
{
    (void)context, (void)call, (void)err;
    if (!cheap_answers)
        return -EINPROGRESS;
    buffer_add(body, "late");
    costly_answers++;
    return 0;
}

START_TEST(an_answer_that_is_put_off_holds_up_no_other)
{
    static const struct control_verb verbs[] = { { "late", answer_after_the_cheap_one },
                                                 { "cheap", answer },
                                                 { 0 } };
    int listener = open_listener(), late = ask(listener, "late\n"),
        cheap = ask(listener, "cheap\n");
    struct control_server *server;
    struct error err;
    char reply[16] = "";

    costly_answers = cheap_answers = 0;
    ck_assert(!control_server_start(listener, verbs, &server, &err));
    answer_until(server, &costly_answers, 1);
    ck_assert_int_gt(recv(late, reply, sizeof reply - 1, MSG_WAITALL), 0);
    ck_assert_str_eq(reply, "ok\nlate");
    control_server_stop(server);
    close(cheap);
    close(late);
    close(listener);
}
END_TEST

START_TEST(nonstop_work_gets_a_hundredth_and_no_wait_outlasts_a_borrower)
{
    const int64_t start_ns = 100 * NS_PER_S, end_ns = 200 * NS_PER_S;
    struct allowance allowance = { 0 };
    int spent_ms = 0;

    for (int64_t now_ns = start_ns; now_ns < end_ns; now_ns += NS_PER_MS)
        if (allowance_is_left(&allowance, now_ns)) {
            allowance_spend(&allowance, NS_PER_MS, now_ns);
            spent_ms++;
        }
    ck_assert_double_eq_tol(spent_ms, 50 + 1000, 2);
    allowance_spend(&allowance, NS_PER_S, end_ns);
    ck_assert(allowance_is_left(&allowance, end_ns + NS_PER_S / 2));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_flood_gets_its_allowance_and_holds_up_no_other_verb);
    tcase_add_test(tests, an_answer_that_is_put_off_holds_up_no_other);
    tcase_add_test(tests, nonstop_work_gets_a_hundredth_and_no_wait_outlasts_a_borrower);
}
