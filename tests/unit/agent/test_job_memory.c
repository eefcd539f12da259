/* What a job costs. Only the plain build shows it all, since its arenas have whole blocks. */
#include "fake_agent.h"
#include "heap.h"

static struct fake_agent a;

START_TEST(a_small_job_takes_little_memory)
{
    enum { MANY = 100 };
    size_t bytes[2];

    for (int run = 0; run < 2; run++) {
        fake_agent_prepare(&a, "");
        for (int id = 0; id <= run * MANY; id++)
            fake_agent_job(&a, 1 + id, "1");
        bytes[run] = -allocated_bytes();
        ck_assert_int_eq(fake_agent_start(&a), 0);
        for (int i = 0; i < 3; i++)
            fake_agent_rotate(&a);
        bytes[run] += allocated_bytes();
        fake_agent_finish(&a);
    }
    ck_assert_uint_lt((bytes[1] - bytes[0]) / MANY, 36000);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_small_job_takes_little_memory);
}
