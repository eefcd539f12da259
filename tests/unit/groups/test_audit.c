/* Counts that cannot be true, and zeros that can. */
#include "engine.h"

#define MEMORY "memory_bytes_per_second"
#define WATTS "package_power_watts"

enum { PACKAGE = 2, DRAM = 3, SLOTS = 0x400, RETIRING = 0x8000 };

static enum count_state state_of(const struct group *group, int cpu)
{
    return group_status(group, session_counts(engine.session), cpu).state;
}

static void set_work(double cycles)
{
    core_rate(INSTRUCTIONS, FAKE_ANY_CPU, 1.5 * cycles);
    core_rate(CYCLES, FAKE_ANY_CPU, cycles);
    core_rate(REFERENCE_CYCLES, FAKE_ANY_CPU, cycles);
}

/* Only the first of the two channels has memory. */
static void set_reads(int cpu, double lines)
{
    fake_rate(engine.fake, FAKE_CHANNEL, CAS_READS, cpu, lines);
}

static void set_watts(int domain, double watts)
{
    fake_rate(engine.fake, FAKE_POWER, (uint64_t)domain, FAKE_ANY_CPU, watts * 0x1p32);
}

START_TEST(a_socket_without_traffic_is_withheld_until_it_has_some)
{
    use(fake_intel(12));
    set_reads(0, 1e6);

    const struct group *group = load("MEM");
    start();
    rotate();
    ASSERT_NEAR(value(group, MEMORY, CPUS(0, 1)), 64e6);
    ck_assert_double_nan(value(group, MEMORY, CPUS(2, 3)));
    ck_assert_double_nan(value(group, MEMORY, NODE));
    ck_assert_int_eq(state_of(group, 0), STATE_MEASURING);
    ck_assert_int_eq(state_of(group, 2), STATE_FAILED);

    set_reads(2, 1e6);
    rotate();
    ASSERT_NEAR(value(group, MEMORY, NODE), 128e6);
    ck_assert_double_eq(value(group, "memory_write_bytes_per_second", NODE), 0);
    ck_assert_int_eq(state_of(group, 2), STATE_MEASURING);
}
END_TEST

START_TEST(channels_that_have_counted_may_rest_with_their_cores)
{
    use(fake_intel(12));
    set_reads(FAKE_ANY_CPU, 1e6);

    const struct group *group = load("MEM");
    load("CPI");
    start();
    rotate();
    set_reads(FAKE_ANY_CPU, 0);
    core_rate(INSTRUCTIONS, 2, 3e9);
    rotate();
    ck_assert_double_eq(value(group, MEMORY, CPUS(0, 1)), 0);
    ck_assert_double_nan(value(group, MEMORY, CPUS(2, 3)));

    core_rate(INSTRUCTIONS, 2, 0);
    rotate();
    ck_assert_int_eq(state_of(group, 2), STATE_FAILED);
}
END_TEST

START_TEST(a_socket_without_memory_has_no_traffic)
{
    use(fake_intel(12));
    fake_write(engine.fake, "0\n", "/sys/devices/system/node/has_memory");
    set_work(2e9);

    const struct group *group = load("MEM");
    load("CPI");
    start();
    rotate();
    ck_assert_int_eq(state_of(group, 0), STATE_FAILED);
    ck_assert_int_eq(state_of(group, 2), STATE_MEASURING);

    set_reads(0, 1e6);
    rotate();
    ASSERT_NEAR(value(group, MEMORY, NODE), 64e6);
}
END_TEST

START_TEST(a_single_channel_may_be_idle)
{
    use(fake_intel(12));
    engine.options.view = VIEW_TABLES;
    set_work(2e9);

    const struct group *group = load_events("CAS_COUNT_RD:MBOX1C0,CAS_COUNT_WR:MBOX1C1");
    start();
    rotate();
    ck_assert_double_eq(value(group, "MBOX1C0", NODE), 0);
}
END_TEST

START_TEST(a_loan_is_no_failure)
{
    use(fake_intel(12));
    set_reads(FAKE_ANY_CPU, 1e6);

    const struct group *group = load("MEM");
    start();
    session_lend(engine.session, &(struct lent){ .whole_node = true });
    rotate();
    ck_assert_int_eq(state_of(group, 0), STATE_LENT);
}
END_TEST

START_TEST(a_package_draws_power)
{
    use(fake_intel(12));

    const struct group *group = load("ENERGY");
    start();
    for (int counts = 0; counts < 4; counts++) {
        set_watts(PACKAGE, counts % 2 * 100);
        rotate();
        ck_assert_int_eq(state_of(group, 0), counts % 2 ? STATE_MEASURING : STATE_FAILED);
        ck_assert(counts % 2 ? fabs(value(group, WATTS, NODE) - 200) < 1e-3
                             : isnan(value(group, WATTS, NODE)));
        ck_assert_double_nan(value(group, "dram_power_watts", NODE));
        ck_assert_int_eq(status(group, "dram_power_watts", 0).state, STATE_UNSUPPORTED);
    }
}
END_TEST

START_TEST(a_window_between_two_steps_of_energy_raises_no_alarm)
{
    use(fake_intel(12));

    const struct group *group = load("ENERGY");
    start();
    fake_advance(engine.fake, NS_PER_MS / 2);
    session_switch(engine.session, 0, true);
    ck_assert_double_nan(value(group, WATTS, NODE));
    ck_assert_int_ne(state_of(group, 0), STATE_FAILED);
    ck_assert_ptr_nonnull(strstr(status(group, WATTS, 0).reason->message, "too short"));
}
END_TEST

START_TEST(the_uncore_has_a_clock)
{
    use(fake_intel(12));
    fake_add_pmu(engine.fake, "uncore_cha_0", (struct fake_pmu){ 90, 4, .shared = true },
                 "cpumask 0,2\nformat/event config:0-7");
    fake_rate(engine.fake, 90, 1, 0, 2.4e9);

    const struct group *group = load("CLOCK");
    start();
    rotate();
    ASSERT_NEAR(value(group, "uncore_clock_hertz", CPUS(0)), 2.4e9);
    ck_assert_double_nan(value(group, "uncore_clock_hertz", CPUS(2)));
}
END_TEST

static const struct {
    const char *events;
    double instructions;
    bool is_true;
} stopped_clocks[] = {
    { "INSTR_RETIRED_ANY:PMC0,CPU_CLK_UNHALTED_CORE:PMC1", 3e9, false },
    { "INSTR_RETIRED_ANY:PMC0,CPU_CLK_UNHALTED_CORE:PMC1:KERNEL", 3e9, false },
    { "INSTR_RETIRED_ANY:PMC0,CPU_CLK_UNHALTED_CORE:PMC1", 0, true },
    { "INSTR_RETIRED_ANY:PMC0,CPU_CLK_UNHALTED_CORE:PMC1:THRESHOLD=2", 3e9, true },
};

START_TEST(a_core_that_works_has_a_clock)
{
    use(fake_intel(12));
    engine.options.view = VIEW_TABLES;
    core_rate(INSTRUCTIONS, FAKE_ANY_CPU, stopped_clocks[_i].instructions);

    const struct group *group = load_events(stopped_clocks[_i].events);
    start();
    rotate();

    double cycles = value(group, group->events.items[1]->label, NODE);
    ck_assert(stopped_clocks[_i].is_true ? cycles == 0 : isnan(cycles));
}
END_TEST

/* The fake cannot tell the modes apart, so here the instructions have a code of their own. */
START_TEST(work_in_the_kernel_moves_no_clock_of_user_mode)
{
    use(fake_intel(12));
    engine.options.view = VIEW_TABLES;
    fake_write(engine.fake, "extends SPR\nevent INSTRUCTIONS PMC event=0x11\n",
               CPU_FOLDER "/SPR.cpu");
    core_rate(0x11, FAKE_ANY_CPU, 3e9);

    const struct group *group = load_events("INSTRUCTIONS:PMC0:KERNEL");
    start();
    rotate();
    ck_assert_double_eq(value(group, "FIXC1", NODE), 0);
}
END_TEST

static const struct {
    double slots, shares[4];
    bool are_true;
} topdowns[] = {
    { 12e9, { 0.4, 0.1, 0.2, 0.3 }, true },
    { 12e9, { 0.4, 0, 0, 0.59 }, true },
    { 0, { 0 }, true },
    { 12e9, { 0 }, false },
    { 5e3, { 0 }, false },
    { 12e9, { 1, 1, 1, 1 }, false },
    { 12e9, { 0.4, 0, 0, 0 }, false },
};

START_TEST(shares_add_up_to_one)
{
    use(fake_intel(16));
    set_work(2e9);
    fake_write(engine.fake, "event=0x00,umask=0x82", PMU_FOLDER "/cpu/events/topdown-fe-bound");
    fake_write(engine.fake, "event=0x00,umask=0x83", PMU_FOLDER "/cpu/events/topdown-be-bound");
    core_rate(SLOTS, FAKE_ANY_CPU, topdowns[_i].slots);
    for (uint64_t i = 0; i < 4; i++)
        core_rate(RETIRING + (i << 8), FAKE_ANY_CPU, topdowns[_i].slots * topdowns[_i].shares[i]);

    const struct group *group = load("TMA");
    start();
    rotate();
    ck_assert_int_eq(state_of(group, 0), topdowns[_i].are_true ? STATE_MEASURING : STATE_FAILED);
    if (topdowns[_i].are_true && topdowns[_i].slots > 0)
        ASSERT_NEAR(value(group, "topdown_retiring_ratio", NODE), 0.4);
    else
        ck_assert_double_nan(value(group, "topdown_retiring_ratio", NODE));
}
END_TEST

void add_tests(TCase *tests)
{
    engine_add_fixture(tests);
    tcase_add_test(tests, a_socket_without_traffic_is_withheld_until_it_has_some);
    tcase_add_test(tests, channels_that_have_counted_may_rest_with_their_cores);
    tcase_add_test(tests, a_socket_without_memory_has_no_traffic);
    tcase_add_test(tests, a_single_channel_may_be_idle);
    tcase_add_test(tests, a_loan_is_no_failure);
    tcase_add_test(tests, a_package_draws_power);
    tcase_add_test(tests, a_window_between_two_steps_of_energy_raises_no_alarm);
    tcase_add_test(tests, the_uncore_has_a_clock);
    ADD_ROWS(tests, a_core_that_works_has_a_clock, stopped_clocks);
    tcase_add_test(tests, work_in_the_kernel_moves_no_clock_of_user_mode);
    ADD_ROWS(tests, shares_add_up_to_one, topdowns);
}
