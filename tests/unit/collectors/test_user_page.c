/* Reading x86-64's counter registers. RDPMC faults in a process that has mapped no event, and a
 * signal handler then plays the processor. */
#include "test.h"

#include "collectors/perf/user_page.h"

#include <signal.h>
#include <string.h>
#include <ucontext.h>

#define BIT(number) (UINT64_C(1) << (number))

enum { FIXED = 1 << 30, TOP_DOWN = 1 << 29 };

static struct perf_event_mmap_page page;
static volatile struct {
    uint64_t value;
    uint32_t asked;
    bool preempt; /* the kernel rewrites the page during the next read */
} processor;

static void play_rdpmc(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;

    (void)number;
    (void)info;
    processor.asked = (uint32_t)registers[REG_RCX];
    registers[REG_RAX] = (greg_t)(processor.value & UINT32_MAX);
    registers[REG_RDX] = (greg_t)(processor.value >> 32);
    registers[REG_RIP] += 2;
    if (processor.preempt) {
        page.lock += 2;
        page.offset += 1000;
        processor.value = 1;
    }
    processor.preempt = false;
}

static void furnish(uint32_t index, int64_t offset, uint64_t value)
{
    memset(&page, 0, sizeof page);
    page.index = index;
    page.offset = offset;
    page.pmc_width = 48;
    page.cap_user_rdpmc = 1;
    processor.value = value;
    sigaction(SIGSEGV, &(struct sigaction){ .sa_sigaction = play_rdpmc, .sa_flags = SA_SIGINFO },
              NULL);
}

static const struct {
    uint32_t index;
    int64_t offset;
    uint64_t value, count;
} readings[] = {
    { 1, 100, 23, 123 },
    /* Linux starts a counter at minus its period, and adds the period to the offset. */
    { 4, BIT(47) - 1, BIT(47) + 1 + 5000, 5000 },
    { FIXED + 2, 7, BIT(40), BIT(40) + 7 },
};

START_TEST(adds_the_signed_register_to_the_offset)
{
    uint64_t count = 0;

    furnish(readings[_i].index, readings[_i].offset, readings[_i].value);
    ck_assert(user_page_read(&page, &count, NULL, NULL));
    ck_assert_uint_eq(count, readings[_i].count);
    ck_assert_uint_eq(processor.asked, readings[_i].index - 1);
}
END_TEST

START_TEST(reads_again_when_the_page_changes)
{
    uint64_t count = 0;

    furnish(1, 0, 999);
    processor.preempt = true;
    ck_assert(user_page_read(&page, &count, NULL, NULL));
    ck_assert_uint_eq(count, 1001);
}
END_TEST

START_TEST(leaves_the_rest_to_the_kernel)
{
    uint64_t count, enabled_ns, running_ns;

    furnish(0, 0, 0);
    ck_assert(!user_page_read(&page, &count, NULL, NULL));
    furnish(TOP_DOWN + 1, 0, 0);
    ck_assert(!user_page_read(&page, &count, NULL, NULL));
    furnish(1, 0, 0);
    page.cap_user_rdpmc = 0;
    ck_assert(!user_page_read(&page, &count, NULL, NULL));
    furnish(1, 0, 0);
    page.time_enabled = 1; /* it has taken turns, and there is no clock to say for how long */
    ck_assert(!user_page_read(&page, &count, &enabled_ns, &running_ns));
}
END_TEST

START_TEST(brings_the_times_up_to_date)
{
    uint64_t count, enabled_ns = 0, running_ns = 0, before = __builtin_ia32_rdtsc();

    furnish(1, 0, 0);
    page.cap_user_time = 1;
    page.time_shift = 31; /* half a nanosecond a tick */
    page.time_mult = 1U << 30;
    page.time_offset = -(before / 2);
    page.time_enabled = 5000;
    page.time_running = 2000;
    ck_assert(user_page_read(&page, &count, &enabled_ns, &running_ns));
    ck_assert_uint_gt(enabled_ns, 5000);
    ck_assert_uint_le(enabled_ns, 5001 + (__builtin_ia32_rdtsc() - before) / 2);
    ck_assert_uint_eq(enabled_ns - running_ns, 3000);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_ROWS(tests, adds_the_signed_register_to_the_offset, readings);
    tcase_add_test(tests, reads_again_when_the_page_changes);
    tcase_add_test(tests, leaves_the_rest_to_the_kernel);
    tcase_add_test(tests, brings_the_times_up_to_date);
}
