/* Counters that many CPUs share: powercap's files, numbered instances, per-NUMA events. */
#include "engine.h"

#include <stdio.h>

#define RANGE_UJ INT64_C(262143328850)
#define ENERGY                                                                                     \
    "EVENTSET\nPWR0 PWR_PKG_ENERGY\nPWR3 PWR_DRAM_ENERGY\n\nEXPORT watts PWR0/time\nEXPORT dram "  \
    "PWR3/time\n"

static const struct {
    const char *zone, *name;
    int64_t watts;
} zones[] = { { "0", "package-1", 200 },
              { "0:0", "dram", 20 },
              { "1", "package-0", 300 },
              { "1:0", "core", 250 },
              { "1:1", "dram", 30 } };

/* Each file starts half a second before it wraps. */
static void write_energy(int64_t seconds)
{
    for (size_t i = 0; i < COUNT_OF(zones); i++) {
        char text[32];

        snprintf(
            text, sizeof text, "%lld\n",
            (long long)((RANGE_UJ + zones[i].watts * (seconds * 1000000 - 500000)) % RANGE_UJ));
        fake_write(engine.fake, text, POWERCAP_FOLDER "/intel-rapl:%s/energy_uj", zones[i].zone);
    }
}

static const struct group *start_powercap(void)
{
    use(fake_intel(12));
    fake_write(engine.fake, "extends SPR\ncounter PWR powercap count=5\n", CPU_FOLDER "/SPR.cpu");
    for (int cpu = 0; cpu < 4; cpu++)
        fake_write(engine.fake, cpu < 2 ? "0" : "1",
                   "/sys/devices/system/cpu/cpu%d/topology/physical_package_id", cpu);
    for (size_t i = 0; i < COUNT_OF(zones); i++) {
        fake_write(engine.fake, zones[i].name, POWERCAP_FOLDER "/intel-rapl:%s/name",
                   zones[i].zone);
        fake_write(engine.fake, "262143328850",
                   POWERCAP_FOLDER "/intel-rapl:%s/max_energy_range_uj", zones[i].zone);
    }
    write_energy(0);

    const struct group *energy = load_text(ENERGY);
    start();
    session_switch(engine.session, EVERY_SLICE, false);
    return energy;
}

START_TEST(powercap_is_read_by_package_name_across_many_wraps)
{
    const struct group *energy = start_powercap();

    for (int64_t seconds = 30; seconds <= 3600; seconds += 30) {
        ck_assert_int_eq(session_tend(engine.session) - engine.fake->now_ns, 30 * NS_PER_S);
        fake_advance(engine.fake, 30 * NS_PER_S);
        write_energy(seconds);
    }
    session_switch(engine.session, 0, true);
    ASSERT_NEAR(value(energy, "watts", CPUS(0)), 300);
    ASSERT_NEAR(value(energy, "watts", CPUS(3)), 200);
    ASSERT_NEAR(value(energy, "dram", NODE), 50);
}
END_TEST

START_TEST(powercap_left_unread_for_too_long_is_unknown)
{
    const struct group *energy = start_powercap();

    fake_advance(engine.fake, 1000 * NS_PER_S);
    write_energy(1000);
    session_switch(engine.session, 0, true);
    ck_assert_double_nan(value(energy, "watts", NODE));
}
END_TEST

START_TEST(a_channel_that_the_machine_does_not_have_adds_nothing)
{
    use(fake_intel(12));
    fake_rate(engine.fake, FAKE_CHANNEL, CAS_READS, FAKE_ANY_CPU, 5);
    fake_rate(engine.fake, FAKE_CHANNEL + 1, CAS_READS, FAKE_ANY_CPU, 7);

    const struct group *group =
        load_text("EVENTSET\nMBOX0C0 CAS_COUNT_RD\nMBOX1C0 CAS_COUNT_RD\nMBOX2C0 CAS_COUNT_RD\n\n"
                  "METRICS\nAll (MBOX0C0+MBOX1C0+MBOX2C0)/time\nThird MBOX2C0/time\n");
    start();
    rotate();
    ASSERT_NEAR(value(group, "All", NODE), 24);
    ck_assert_double_nan(value(group, "Third", NODE));
    ck_assert_uint_eq(group->mistakes.count + group->notes.count, 0);
}
END_TEST

START_TEST(a_sum_that_leaves_channels_out_is_pointed_out)
{
    use(fake_zen4());

    const struct group *group = load_text("EVENTSET\nUMC0C0 CAS_CMD_RD\nUMC1C0 CAS_CMD_RD\n");
    ck_assert_uint_eq(group->notes.count, 1);
    ASSERT_CONTAINS(group->notes.items[0], "2 of this machine's 3 UMC");
}
END_TEST

START_TEST(a_per_numa_event_is_taken_once_and_not_for_a_task)
{
    use(fake_intel(12));
    fake_write(engine.fake, "extends SPR\nevent WIDE PMC event=0x77 per-numa\n",
               CPU_FOLDER "/SPR.cpu");
    core_rate(0x77, FAKE_ANY_CPU, 100);
    engine.options.per_task = _i;

    const struct group *group = load_text("EVENTSET\nPMC0 WIDE\n\nEXPORT wide PMC0/time\n");
    start();
    rotate();
    if (engine.options.per_task)
        ck_assert_int_eq(status(group, "wide", 0).state, STATE_DENIED);
    else
        ASSERT_NEAR(value(group, "wide", NODE), 200);
}
END_TEST

START_TEST(the_fabric_counts_memory_only_on_epyc)
{
    use(fake_bare_machine(_i ? "vendor_id : AuthenticAMD\ncpu family : 25\nmodel : 33\n"
                             : "vendor_id : AuthenticAMD\ncpu family : 25\nmodel : 1\n"));
    fake_add_pmu(engine.fake, "cpu", (struct fake_pmu){ FAKE_CORE, 6, true },
                 "format/event config:0-7");
    ck_assert_int_eq(load("MEM")->problem != NULL, _i);
}
END_TEST

void add_tests(TCase *tests)
{
    engine_add_fixture(tests);
    tcase_add_loop_test(tests, the_fabric_counts_memory_only_on_epyc, 0, 2);
    tcase_add_test(tests, powercap_is_read_by_package_name_across_many_wraps);
    tcase_add_test(tests, powercap_left_unread_for_too_long_is_unknown);
    tcase_add_test(tests, a_channel_that_the_machine_does_not_have_adds_nothing);
    tcase_add_test(tests, a_sum_that_leaves_channels_out_is_pointed_out);
    tcase_add_loop_test(tests, a_per_numa_event_is_taken_once_and_not_for_a_task, 0, 2);
}
