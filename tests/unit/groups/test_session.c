/* Counters over time: processes, permissions, hotplug, lending and faults. */
#include "engine.h"

#define FLOPS "dp_flops_per_second"

static void use_intel_for_a_process(int counters)
{
    use(fake_intel(counters));
    engine.options.view = VIEW_TABLES;
    engine.options.per_task = true;
    engine.target.pid = 1234;
    core_rate(BRANCHES, FAKE_ANY_CPU, 250e6);
}

static const double others_turns[] = { 0, 0.5 };

START_TEST(a_migrating_task_is_scaled_only_for_multiplexing)
{
    use_intel_for_a_process(12);
    engine.fake->cpus[1].others_turn = others_turns[_i];

    const struct group *group = load("BRANCH");
    start();
    fake_advance(engine.fake, 280 * NS_PER_MS);
    engine.fake->task_cpu = 1;
    fake_advance(engine.fake, 720 * NS_PER_MS);
    session_switch(engine.session, 0, true);
    ASSERT_NEAR(value(group, "PMC0", CPUS(0)), 70e6);
    ASSERT_NEAR(value(group, "PMC0", CPUS(1)), 180e6);
    ASSERT_NEAR(value(group, "PMC0", CPUS(2)), 0);
    ASSERT_NEAR(value(group, "PMC0", NODE), 250e6);
    ck_assert(!status(group, "PMC0", 0).multiplexed);
    ck_assert_int_eq(status(group, "PMC0", 1).multiplexed, others_turns[_i] > 0);
}
END_TEST

/* A process of two threads, which take turns on CPU 0 with 900 page faults a second each. */
static const struct group *start_on_two_threads(void)
{
    use_intel_for_a_process(12);
    engine.options.cpus = (struct cpuset){ .words = { 1 } };
    engine.target.with_threads = true;
    fake_write(engine.fake, "Name:\ta\nTgid:\t1234\n", "/proc/1234/status");
    fake_write(engine.fake, "", "/proc/1234/task/1234/stat");
    fake_write(engine.fake, "", "/proc/1234/task/1235/stat");
    fake_rate(engine.fake, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, FAKE_ANY_CPU, 900);

    const struct group *group = load("FAULTS");
    start();
    engine.fake->changing_task = 1235;
    fake_advance(engine.fake, NS_PER_S);
    return group;
}

START_TEST(a_read_is_repeated_while_a_thread_starts)
{
    const struct group *group = start_on_two_threads();

    engine.fake->refused_reads = 3;
    session_switch(engine.session, 0, true);
    ck_assert_int_eq(engine.fake->refused_reads, 0);
    ck_assert_ptr_null(status(group, "SW0", 0).cut_off);
    ASSERT_NEAR(status(group, "SW0", 0).seconds, 1);
    ASSERT_NEAR(value(group, "SW0", CPUS(0)), 1800);
}
END_TEST

START_TEST(counts_that_are_held_back_come_with_the_next_read)
{
    const struct group *group = start_on_two_threads();

    engine.fake->refused_reads = 1000;
    session_switch(engine.session, 0, true);
    ASSERT_CONTAINS(status(group, "SW0", 0).cut_off->message, "held the counts back");
    engine.fake->refused_reads = 0;
    fake_advance(engine.fake, 5 * NS_PER_S);
    for (int turn = 0; turn < _i; turn++) {
        session_switch(engine.session, EVERY_SLICE, false);
        fake_advance(engine.fake, NS_PER_S);
    }
    session_switch(engine.session, 0, true);
    ck_assert_ptr_null(status(group, "SW0", 0).cut_off);
    ASSERT_NEAR(status(group, "SW0", 0).seconds, 1 + _i);
    ASSERT_NEAR(value(group, "SW0", CPUS(0)), 1800);
}
END_TEST

START_TEST(counts_with_a_gap_say_so_after_they_go_on)
{
    const struct group *group = start_on_two_threads();

    for (int second = 0; second < 3; second++) {
        if (second == 1)
            fake_step_back(engine.fake, 0);
        session_switch(engine.session, EVERY_SLICE, true);
        fake_advance(engine.fake, NS_PER_S);
    }
    ck_assert_int_eq(status(group, "SW0", 0).state, STATE_MEASURING);
    ASSERT_CONTAINS(status(group, "SW0", 0).cut_off->message, "stepped back");
}
END_TEST

static double share_of_a_second(const struct group *group, int cpu_at_the_read)
{
    session_clear(engine.session);
    engine.fake->task_cpu = 0;
    fake_advance(engine.fake, NS_PER_S);
    engine.fake->task_cpu = cpu_at_the_read;
    session_switch(engine.session, EVERY_SLICE, true);
    return value(group, "TMA0", CPUS(0));
}

START_TEST(shares_that_the_kernel_never_clears_are_withheld_once_they_are_stale)
{
    use_intel_for_a_process(12);
    core_rate(0x400, FAKE_ANY_CPU, 10e9);
    core_rate(0x8000, FAKE_ANY_CPU, 4e9);

    const struct group *group = load_events("RETIRING:TMA0");
    start();
    for (int second = 0; second < 9; second++)
        ASSERT_NEAR(share_of_a_second(group, second >= 7), 0.4);
    share_of_a_second(group, 1);
    ck_assert_double_nan(share_of_a_second(group, 1));
    ASSERT_CONTAINS(status(group, "TMA0", 0).reason->message, "top-down shares");
    share_of_a_second(group, 0);
    ASSERT_NEAR(share_of_a_second(group, 0), 0.4);
}
END_TEST

START_TEST(a_starved_task_is_unknown)
{
    use_intel_for_a_process(12);

    const struct group *group = load("BRANCH");
    start();
    engine.fake->cpus[0].held = 12;
    rotate();
    ck_assert_double_nan(value(group, "PMC0", NODE));
    ck_assert_int_eq(status(group, "PMC0", 0).state, STATE_STARVED);
}
END_TEST

START_TEST(exec_starts_only_the_first_slice)
{
    use_intel_for_a_process(1);
    engine.target.start_on_exec = true;
    core_rate(MISPREDICTED, FAKE_ANY_CPU, 4e6);

    const struct group *group = load_text("EVENTSET\nPMC0 BR_INST_RETIRED_ALL_BRANCHES\n"
                                          "PMC1 BR_MISP_RETIRED_ALL_BRANCHES\n");
    start();
    fake_exec(engine.fake);
    rotate();
    ASSERT_NEAR(value(group, "PMC0", NODE), 250e6);
    ASSERT_NEAR(value(group, "PMC1", NODE), 4e6);
    ck_assert(!status(group, "PMC0", 0).multiplexed);
}
END_TEST

START_TEST(without_kernel_mode_context_switches_are_unknown_and_faults_count)
{
    use_intel_for_a_process(12);
    engine.fake->paranoid = 2;
    fake_write(engine.fake, "2\n", "/proc/sys/kernel/perf_event_paranoid");
    fake_rate(engine.fake, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, FAKE_ANY_CPU, 900);

    const struct group *sched = load("SCHED"), *faults = load("FAULTS");
    start();
    rotate();
    ck_assert_double_nan(value(sched, "SW0", NODE));
    ck_assert_int_eq(status(sched, "SW0", 0).state, STATE_DENIED);
    ASSERT_CONTAINS(status(sched, "SW0", 0).reason->remedy, "perf_event_paranoid=1");
    ASSERT_NEAR(value(faults, "SW0", NODE), 900);
}
END_TEST

/* Two slices, and a group of one event, whose short read does not show that it is dissolved. */
static const struct group *start_rotating(const struct group **lone)
{
    use(fake_intel(7));
    core_rate(SCALAR_DP, FAKE_ANY_CPU, 1e9);
    fake_rate(engine.fake, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, FAKE_ANY_CPU, 900);
    load("FLOPS_SP");

    const struct group *flops = load("FLOPS_DP");
    *lone = load_text("EVENTSET\nSW0 PAGE_FAULTS\nMETRICS\nFaults SW0\n");
    start();
    rotate();
    return flops;
}

START_TEST(repairs_a_cpu_once_it_is_back)
{
    const struct group *lone, *flops = start_rotating(&lone);

    fake_dissolve(engine.fake, 3);
    engine.fake->cpus[3].offline = true;
    for (int i = 0; i < 2; i++) {
        session_repair(engine.session);
        rotate();
        ck_assert_double_nan(value(flops, FLOPS, CPUS(3)));
        ck_assert_double_nan(value(lone, "Faults", CPUS(3)));
        ck_assert_int_eq(status(lone, "Faults", 3).state, STATE_FAILED);
    }
    engine.fake->cpus[3].offline = false;
    engine.fake->calls.opens = 0;
    session_repair(engine.session);
    ck_assert_int_eq(engine.fake->calls.opens, 2 * 9 + 1);
    rotate();
    ASSERT_NEAR(value(flops, FLOPS, NODE), 4e9);
    ASSERT_NEAR(value(lone, "Faults", NODE), 3600);
}
END_TEST

START_TEST(lending_frees_only_that_cpus_core_counters)
{
    const struct group *lone, *flops = start_rotating(&lone);
    int before = engine.fake->open_count;

    session_lend(engine.session, &(struct lent){ .cpus.words = { 1 << 2 } });
    session_repair(engine.session);
    rotate();
    ck_assert_int_eq(engine.fake->open_count, before - 2 * 9);
    ck_assert_int_eq(status(flops, FLOPS, 2).state, STATE_LENT);
    ASSERT_NEAR(value(flops, FLOPS, CPUS(0, 1, 3)), 3e9);
    ASSERT_NEAR(value(lone, "Faults", NODE), 3600);
    session_lend(engine.session, &(struct lent){ 0 });
    session_lend(engine.session, &(struct lent){ 0 });
    rotate();
    ck_assert_int_eq(engine.fake->open_count, before);
    ASSERT_NEAR(value(flops, FLOPS, NODE), 4e9);
}
END_TEST

START_TEST(any_failed_call_gives_the_truth_or_nothing_and_then_heals)
{
    const struct group *lone, *flops = start_rotating(&lone);

    engine.fake->fail_errno = EIO;
    for (long call = 1; call <= 4 * (2 * 3 + 1); call++) {
        engine.fake->fail_at = engine.fake->calls.fallible + call;
        rotate();
        ck_assert_int_ge(engine.fake->calls.fallible, engine.fake->fail_at);
        if (!isnan(value(flops, FLOPS, NODE)))
            ASSERT_NEAR(value(flops, FLOPS, NODE), 4e9);
        session_repair(engine.session);
        rotate();
        ASSERT_NEAR(value(flops, FLOPS, NODE), 4e9);
        ASSERT_NEAR(value(lone, "Faults", NODE), 3600);
    }
}
END_TEST

START_TEST(running_out_of_descriptors_names_the_remedy)
{
    use(fake_intel(12));
    engine.fake->open_limit = 30;

    const struct group *flops = load("FLOPS_DP");
    start();
    rotate();
    ck_assert_int_eq(status(flops, FLOPS, 2).state, STATE_MEASURING);
    ASSERT_CONTAINS(status(flops, FLOPS, 3).reason->remedy, "LimitNOFILE");
}
END_TEST

START_TEST(a_sliver_of_the_time_does_not_stand_for_all_of_it)
{
    use(fake_intel(12));
    core_rate(SCALAR_DP, FAKE_ANY_CPU, 1e9);

    const struct group *flops = load("FLOPS_DP");
    start();
    engine.fake->cpus[1].others_turn = 0.95;
    engine.fake->cpus[2].others_turn = 0.8;
    rotate();
    ck_assert_int_eq(status(flops, FLOPS, 1).state, STATE_STARVED);
    ck_assert_double_nan(value(flops, FLOPS, CPUS(1)));
    ASSERT_NEAR(value(flops, FLOPS, CPUS(2)), 1e9);
}
END_TEST

START_TEST(a_memory_counter_is_renewed_before_it_saturates)
{
    use(fake_zen4());
    fake_rate(engine.fake, FAKE_CHANNEL, 0x10a, FAKE_ANY_CPU, 0x1p45);
    fake_rate(engine.fake, FAKE_CHANNEL + 2, 0x20a, FAKE_ANY_CPU,
              1e6); /* the other socket writes */

    const struct group *memory = load("MEM");
    start();
    for (int i = 0; i < 20; i++) {
        rotate();
        ASSERT_NEAR(value(memory, "memory_read_bytes_per_second", NODE), 0x1p51);
        session_repair(engine.session);
        for (int fd = 0; fd < engine.fake->event_limit; fd++)
            ck_assert(!engine.fake->events[fd].open || !(engine.fake->events[fd].count >> 47));
    }
}
END_TEST

void add_tests(TCase *tests)
{
    engine_add_fixture(tests);
    tcase_add_test(tests, a_sliver_of_the_time_does_not_stand_for_all_of_it);
    tcase_add_test(tests, a_memory_counter_is_renewed_before_it_saturates);
    ADD_ROWS(tests, a_migrating_task_is_scaled_only_for_multiplexing, others_turns);
    tcase_add_test(tests, a_read_is_repeated_while_a_thread_starts);
    tcase_add_loop_test(tests, counts_that_are_held_back_come_with_the_next_read, 0, 2);
    tcase_add_test(tests, counts_with_a_gap_say_so_after_they_go_on);
    tcase_add_test(tests, shares_that_the_kernel_never_clears_are_withheld_once_they_are_stale);
    tcase_add_test(tests, a_starved_task_is_unknown);
    tcase_add_test(tests, exec_starts_only_the_first_slice);
    tcase_add_test(tests, without_kernel_mode_context_switches_are_unknown_and_faults_count);
    tcase_add_test(tests, repairs_a_cpu_once_it_is_back);
    tcase_add_test(tests, lending_frees_only_that_cpus_core_counters);
    tcase_add_test(tests, any_failed_call_gives_the_truth_or_nothing_and_then_heals);
    tcase_add_test(tests, running_out_of_descriptors_names_the_remedy);
}
