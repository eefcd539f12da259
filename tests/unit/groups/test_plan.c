#include "engine.h"

#include <stdio.h>

static const struct group *dp, *sp, *memory;

/* Each FLOPS group has four events of its own, and three that both have. */
static void load_flops_and_memory(int counters)
{
    use(fake_intel(counters));
    core_rate(INSTRUCTIONS, FAKE_ANY_CPU, 3e9);
    core_rate(CYCLES, FAKE_ANY_CPU, 2e9);
    core_rate(SCALAR_DP, FAKE_ANY_CPU, 1e9);
    core_rate(SCALAR_SP, FAKE_ANY_CPU, 5e8);
    fake_rate(engine.fake, FAKE_CHANNEL, CAS_READS, FAKE_ANY_CPU, 1e6);
    dp = load("FLOPS_DP");
    sp = load("FLOPS_SP");
    memory = load("MEM");
}

static const struct {
    int counters, watchdog;
    bool pack;
    int slices; /* 0: any number above 2 */
} layouts[] = { { 11, 0, true, 1 }, { 11, 1, true, 2 }, { 7, 0, true, 2 }, { 11, 0, false, 3 },
                { 7, 1, true },     { 4, 0, true },     { 2, 0, true },    { 2, 1, true } };

START_TEST(packs_or_splits_and_loses_nothing)
{
    load_flops_and_memory(layouts[_i].counters);
    engine.options.pack = layouts[_i].pack;
    for (int cpu = 0; cpu < 4; cpu++)
        engine.fake->cpus[cpu].held = layouts[_i].watchdog;
    start();
    rotate();
    if (layouts[_i].slices)
        ck_assert_int_eq(engine.plan->slice_count, layouts[_i].slices);
    ASSERT_NEAR(value(dp, "dp_flops_per_second", NODE), 4e9);
    ASSERT_NEAR(value(sp, "sp_flops_per_second", NODE), 2e9);
    ASSERT_NEAR(value(sp, "instructions_per_cycle", NODE), 1.5);
    ASSERT_NEAR(value(memory, "memory_bytes_per_second", NODE), 128e6);
    ck_assert(!status(dp, "dp_flops_per_second", 3).multiplexed);
    ASSERT_NEAR(status(memory, "memory_bytes_per_second", 0).seconds,
                layouts[_i].pack ? (double)engine.plan->slice_count : 1.0);
}
END_TEST

START_TEST(common_events_are_opened_once_per_slice_and_count_in_all)
{
    load_flops_and_memory(7);
    start();
    rotate();
    /* Per CPU twice 7 events and 2 clock registers; per socket 2 channels of 2. */
    ck_assert_int_eq(engine.fake->open_count, 4 * 2 * 9 + 2 * 2 * 2);
    ASSERT_NEAR(status(dp, "instructions_per_cycle", 0).seconds, 2);
    ASSERT_NEAR(status(dp, "dp_flops_per_second", 0).seconds, 1);
    ck_assert_uint_eq(plan_group_slices(engine.plan, dp), 1);
    ck_assert_uint_eq(plan_group_slices(engine.plan, sp), 2);
    ck_assert_uint_eq(plan_group_slices(engine.plan, memory), EVERY_SLICE);
}
END_TEST

static const struct {
    int counters;
    struct fake_calls calls;
} costs[] = {
    /* 4 core groups and 4 channels, each read once. */
    { 11, { .reads = 8, .interrupts = 8 } },
    /* Two switches on each CPU, of two interrupts and one quiet read. */
    { 7, { .reads = 8 + 4, .switches = 16, .interrupts = 16 + 4 } },
};

START_TEST(a_rotation_costs_two_interrupts_per_switch_and_else_one_read)
{
    load_flops_and_memory(costs[_i].counters);
    start();
    engine.fake->calls = (struct fake_calls){ 0 };
    rotate();
    session_repair(engine.session);
    ck_assert_int_eq(engine.fake->calls.reads, costs[_i].calls.reads);
    ck_assert_int_eq(engine.fake->calls.switches, costs[_i].calls.switches);
    ck_assert_int_eq(engine.fake->calls.interrupts, costs[_i].calls.interrupts);
    ck_assert_int_eq(engine.fake->calls.fallible, costs[_i].calls.reads + costs[_i].calls.switches);
}
END_TEST

START_TEST(slots_lead_the_top_down_events_even_in_a_event_group_that_they_join)
{
    use(fake_intel(12));
    core_rate(0x400, FAKE_ANY_CPU, 8e9);
    core_rate(0x8000, FAKE_ANY_CPU, 2e9);
    core_rate(0x8000, 1, 6e9);
    load("BRANCH");

    const struct group *group = load_text("EVENTSET\nTMA0 RETIRING\nMETRICS\nRetiring 100*TMA0\n");
    start();
    rotate();
    ck_assert_int_eq(engine.plan->slice_count, 1);
    ASSERT_NEAR(value(group, "Retiring", CPUS(0)), 25);
    ASSERT_NEAR(value(group, "Retiring", CPUS(0, 1)), 50);
}
END_TEST

START_TEST(a_refused_event_costs_only_its_metrics)
{
    load_flops_and_memory(11);
    fake_refuse(engine.fake, FAKE_CORE, SCALAR_SP, FAKE_ANY_CPU, EINVAL);
    start();
    rotate();
    ck_assert_double_nan(value(sp, "sp_flops_per_second", NODE));
    ck_assert_int_eq(group_status(sp, session_counts(engine.session), 0).state, STATE_UNSUPPORTED);
    ASSERT_CONTAINS(status(sp, "sp_flops_per_second", 0).reason->message, "SCALAR_SINGLE");
    ASSERT_NEAR(value(dp, "dp_flops_per_second", NODE), 4e9);
}
END_TEST

START_TEST(a_plan_made_while_others_hold_the_counters_works_afterwards)
{
    load_flops_and_memory(7);
    engine.fake->cpus[0].held = 7;
    start();
    ck_assert_int_eq(engine.plan->slice_count, 2);
    engine.fake->cpus[0].held = 0;
    rotate();
    ASSERT_NEAR(value(sp, "sp_flops_per_second", NODE), 2e9);
}
END_TEST

START_TEST(leaves_other_cpus_untouched)
{
    load_flops_and_memory(11);
    engine.options.cpus = (struct cpuset){ { 1 << 2 } };
    engine.fake->cpus[0].offline = engine.fake->cpus[1].offline = true;
    start();
    rotate();
    ck_assert_int_eq(engine.fake->open_count, 13 + 4);
    ASSERT_NEAR(value(dp, "dp_flops_per_second", CPUS(2)), 1e9);
    ck_assert_int_eq(status(dp, "dp_flops_per_second", 3).state, STATE_PAUSED);
}
END_TEST

static const int slice_counts[] = { MAX_SLICES, MAX_SLICES + 1 };

START_TEST(takes_up_to_64_slices)
{
    const struct group *last = NULL;
    char text[100];

    use(fake_intel(1));
    for (int i = 1; i <= slice_counts[_i]; i++) {
        snprintf(text, sizeof text, "EVENTSET\nPMC0 cpu/event=%d/\nMETRICS\nCount PMC0\n", i);
        core_rate((uint64_t)i, FAKE_ANY_CPU, 1e6 * i);
        last = load_text(text);
    }
    if (slice_counts[_i] > MAX_SLICES) {
        ck_assert_int_eq(plan_make(machine(), engine.groups, engine.group_count, &engine.options,
                                   &engine.plan, &engine.err),
                         -E2BIG);
        return;
    }
    start();
    rotate();
    ASSERT_NEAR(value(last, "Count", CPUS(0)), 64e6);
}
END_TEST

static void use_granite_rapids(const char *driver)
{
    use(fake_intel(12));
    fake_write(engine.fake, "vendor_id : GenuineIntel\ncpu family : 6\nmodel : 173\n",
               "/proc/cpuinfo");
    fake_write(engine.fake, driver, PMU_FOLDER "/cpu/caps/pmu_name");
}

/* By Intel's list, these groups' cache and TLB events count only on counters 0 to 3. A generic
 * driver deals out its counters in the order of the kernel group. Returns how many there are. */
static int check_cache_events_come_first(const struct event_group *event_group)
{
    int position = 0, found = 0;

    for (size_t i = 0; i < event_group->count; i++) {
        const char *name = event_group->counters[i]->name;

        if (text_after(name, "L1D_") || text_after(name, "L2_") || text_after(name, "DTLB_")) {
            ck_assert_int_lt(position, 4);
            found++;
        }
        position += (event_group->counters[i]->encoding.config[0] & 0xff) != 0;
    }
    return found;
}

START_TEST(a_generic_driver_gets_constrained_events_first_and_no_more_than_fit)
{
    int found = 0;

    use_granite_rapids("generic_arch_v5+\n");
    core_rate(0x1f25, FAKE_ANY_CPU, 10);
    load("FLOPS_DP");
    load("TMA");
    load("L2");
    load("TLB_DATA");

    const struct group *l3 = load("L3");
    start();
    rotate();
    VECTOR_FOR_EACH(event_group, &engine.plan->event_groups)
        found += check_cache_events_come_first(*event_group);
    ck_assert_int_ge(found, 6);
    ASSERT_NEAR(value(l3, "l3_load_bytes_per_second", CPUS(0)), 640);
}
END_TEST

START_TEST(a_table_loses_only_the_event_that_a_generic_driver_would_misplace)
{
    use_granite_rapids(_i ? "generic_arch_v5+\n" : "granite_rapids\n");
    engine.options.view = VIEW_TABLES;

    const struct group *group =
        load_events("BR_INST_RETIRED_ALL_BRANCHES:PMC0,L1D_REPLACEMENT:PMC1,L2_LINES_IN_ALL:PMC2,"
                    "L2_TRANS_L2_WB:PMC3,L2_LINES_OUT_SILENT:PMC4,L2_LINES_OUT_NON_SILENT:PMC5");
    start();
    rotate();
    ck_assert_uint_eq(engine.plan->event_groups.count, 1);
    ck_assert_int_eq(status(group, "PMC0", 0).state, STATE_MEASURING);
    ck_assert_int_eq(status(group, "PMC4", 0).state, STATE_MEASURING);
    ck_assert_int_eq(status(group, "PMC5", 0).state, _i ? STATE_UNSUPPORTED : STATE_MEASURING);
    if (_i)
        ck_assert_int_eq(check_cache_events_come_first(engine.plan->event_groups.items[0]), 4);
}
END_TEST

void add_tests(TCase *tests)
{
    engine_add_fixture(tests);
    tcase_add_test(tests, a_generic_driver_gets_constrained_events_first_and_no_more_than_fit);
    tcase_add_loop_test(tests, a_table_loses_only_the_event_that_a_generic_driver_would_misplace, 0,
                        2);
    ADD_ROWS(tests, packs_or_splits_and_loses_nothing, layouts);
    tcase_add_test(tests, common_events_are_opened_once_per_slice_and_count_in_all);
    ADD_ROWS(tests, a_rotation_costs_two_interrupts_per_switch_and_else_one_read, costs);
    tcase_add_test(tests, slots_lead_the_top_down_events_even_in_a_event_group_that_they_join);
    tcase_add_test(tests, a_refused_event_costs_only_its_metrics);
    tcase_add_test(tests, a_plan_made_while_others_hold_the_counters_works_afterwards);
    tcase_add_test(tests, leaves_other_cpus_untouched);
    ADD_ROWS(tests, takes_up_to_64_slices, slice_counts);
}
