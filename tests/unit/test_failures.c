/* Each allocation, file read and perf call of the agent's life fails in turn. The linker sends the
 * project's allocations here. Under AddressSanitizer, every object of an arena is one. */
#include "fake_agent.h"

#include <math.h>
#include <stdlib.h>

enum { SHARDS = 4 }; /* processes, so that a leak report stays readable */

static long allocations, fail_at;
static bool armed;

void *__real_malloc(size_t size), *__real_calloc(size_t count, size_t size),
    *__real_realloc(void *old, size_t size);
void *__wrap_malloc(size_t size), *__wrap_calloc(size_t count, size_t size),
    *__wrap_realloc(void *old, size_t size);

static bool fails(void)
{
    return armed && ++allocations == fail_at;
}

void *__wrap_malloc(size_t size)
{
    return fails() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return fails() ? NULL : __real_calloc(count, size);
}

void *__wrap_realloc(void *old, size_t size)
{
    return fails() ? NULL : __real_realloc(old, size);
}

/* Returns whether the failure was reached. An agent that starts at all must then recover. */
static bool live_with_failure(long allocation, long call)
{
    struct fake_agent a;

    fake_agent_prepare(&a, "");
    a.fake->fail_at = call;
    a.fake->fail_errno = EIO;
    allocations = 0;
    fail_at = allocation;
    armed = true;

    bool started = !fake_agent_start(&a);
    for (int i = 0; started && i < 2; i++)
        fake_agent_rotate(&a);
    armed = false;

    bool reached = allocation ? allocations >= allocation : a.fake->calls.fallible >= call;
    a.fake->fail_at = 0;
    if (started && fake_agent_reload(&a, ""))
        ck_abort_msg("after failure %ld: %s", allocation + call, a.err.message);
    if (started)
        fake_agent_rotate(&a);
    if (started ? isnan(a.flops) || isnan(a.watts) : !*a.err.message)
        ck_abort_msg("failure %ld is neither explained nor overcome", allocation + call);
    fake_agent_finish(&a);
    return reached;
}

START_TEST(any_allocation_may_fail)
{
    long n = 1 + _i;

    while (live_with_failure(n, 0))
        n += SHARDS;
    ck_assert_int_gt(n, 100);
}
END_TEST

START_TEST(any_call_to_the_host_may_fail)
{
    long n = 1;

    while (live_with_failure(0, n))
        n++;
    ck_assert_int_gt(n, 100);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_set_timeout(tests, 600);
    tcase_add_loop_test(tests, any_allocation_may_fail, 0, SHARDS);
    tcase_add_test(tests, any_call_to_the_host_may_fail);
}
