/* Counters that many CPUs share: powercap's files, numbered instances, per-NUMA events. */
#include "engine.h"

#include <stdio.h>
#include <stdlib.h>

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
        ck_assert_int_eq(session_poll(engine.session) - engine.fake->now_ns, 30 * NS_PER_S);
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

#define TOPOLOGY_FILE "/sys/devices/system/cpu/cpu%d/topology/%s"
#define GRANITE_RAPIDS "vendor_id : GenuineIntel\ncpu family : 6\nmodel : 173\n"
#define UNCORE_FILES "cpumask 0,2\nformat/event config:0-7\nformat/umask config:8-15"

static void add_pmu_set(const char *prefix, int number, uint32_t type, const char *files)
{
    char name[64];

    snprintf(name, sizeof name, "%s%d", prefix, number);
    fake_add_pmu(engine.fake, name, (struct fake_pmu){ type, 4, .shared = true }, files);
}

static const struct {
    const char *cpuinfo, *event;
    double socket_watts; /* where each of a socket's two listed counters reads 100 W */
} dies[] = {
    { "vendor_id : AuthenticAMD\ncpu family : 25\nmodel : 17\n", "RAPL_PKG_ENERGY", 100 },
    { "vendor_id : AuthenticAMD\ncpu family : 25\nmodel : 17\n", "power/energy-pkg/", 100 },
    { "vendor_id : AuthenticAMD\ncpu family : 26\nmodel : 2\n", "RAPL_PKG_ENERGY", 100 },
    { "vendor_id : AuthenticAMD\ncpu family : 99\nmodel : 1\n", "PWR_PKG_ENERGY", 100 },
    { "vendor_id : GenuineIntel\ncpu family : 6\nmodel : 85\nstepping : 7\n", "PWR_PKG_ENERGY",
      200 },
    { "vendor_id : GenuineIntel\ncpu family : 6\nmodel : 254\n", "PWR_PKG_ENERGY", 200 },
};

static void use_two_dies_a_socket(const char *cpuinfo)
{
    use(fake_bare_machine(cpuinfo));
    setenv("HWLOC_SYNTHETIC", "pack:2 [numa] die:2 l3:1 core:1 pu:1", 1);
    engine.options.view = VIEW_TABLES;
}

static void check_watts(const struct group *group, double socket_watts)
{
    const char *label = group->events.items[0]->label;

    ASSERT_NEAR(value(group, label, CPUS(2, 3)), socket_watts);
    ASSERT_NEAR(value(group, label, NODE), 2 * socket_watts);
}

START_TEST(only_intels_dies_add_up_in_the_power_pmu)
{
    use_two_dies_a_socket(dies[_i].cpuinfo);
    fake_add_pmu(engine.fake, "power", (struct fake_pmu){ FAKE_POWER, .shared = true },
                 "cpumask 0-3\nformat/event config:0-7\nevents/energy-pkg event=0x02");
    fake_rate(engine.fake, FAKE_POWER, 2, FAKE_ANY_CPU, 100);

    const struct group *group = load_events(dies[_i].event);
    start();
    rotate();
    check_watts(group, dies[_i].socket_watts);
}
END_TEST

static void write_die_zones(const char *file, const char *text)
{
    for (int zone = 0; zone < 4; zone++)
        fake_write(engine.fake, text, POWERCAP_FOLDER "/intel-rapl:%d/%s", zone, file);
}

START_TEST(only_intels_dies_add_up_in_powercap)
{
    use_two_dies_a_socket(dies[_i].cpuinfo);
    for (int cpu = 0; cpu < 4; cpu++) {
        char name[32];

        snprintf(name, sizeof name, "package-%d-die-%d", cpu / 2, cpu % 2);
        fake_write(engine.fake, name, POWERCAP_FOLDER "/intel-rapl:%d/name", cpu);
        fake_write(engine.fake, cpu / 2 ? "1" : "0", TOPOLOGY_FILE, cpu, "physical_package_id");
        fake_write(engine.fake, cpu % 2 ? "1" : "0", TOPOLOGY_FILE, cpu, "die_id");
    }
    write_die_zones("max_energy_range_uj", "262143328850");
    write_die_zones("energy_uj", "0");

    const struct group *group =
        load_events(strchr(dies[_i].event, '/') ? "powercap/energy-pkg/" : dies[_i].event);
    start();
    session_switch(engine.session, EVERY_SLICE, false);
    fake_advance(engine.fake, NS_PER_S);
    write_die_zones("energy_uj", "100000000");
    session_switch(engine.session, 0, true);
    check_watts(group, dies[_i].socket_watts);
}
END_TEST

/* A bit for each of the kernel's units that carries traffic. */
static const struct {
    const char *model;
    int pmu_sets, busy;
    double in_first_eight, in_all;
} ice_lakes[] = {
    { "106", 12, 03333, 8, 8 }, /* two of each controller's three */
    { "106", 8, 0377, 8, 8 },   /* a kernel that offers only those two */
    { "106", 12, 05555, 4, 8 }, /* MEM needs no assumption */
    { "108", 12, 07, 3, 3 },    /* Ice Lake-D */
};

START_TEST(the_first_eight_mboxes_of_ice_lake_are_its_channels)
{
    char cpuinfo[80];

    snprintf(cpuinfo, sizeof cpuinfo, "vendor_id : GenuineIntel\ncpu family : 6\nmodel : %s\n",
             ice_lakes[_i].model);
    use(fake_bare_machine(cpuinfo));
    for (int pmu_set = 0; pmu_set < ice_lakes[_i].pmu_sets; pmu_set++) {
        add_pmu_set("uncore_imc_", pmu_set, FAKE_CHANNEL + (uint32_t)pmu_set, UNCORE_FILES);
        fake_rate(engine.fake, FAKE_CHANNEL + (uint32_t)pmu_set, 0xf04, FAKE_ANY_CPU,
                  ice_lakes[_i].busy >> pmu_set & 1);
    }

    const struct group
        *memory = load("MEM"),
        *own =
            load_text("EVENTSET\nMBOX0C0 CAS_COUNT_RD\nMBOX1C0 CAS_COUNT_RD\nMBOX2C0 CAS_COUNT_RD\n"
                      "MBOX3C0 CAS_COUNT_RD\nMBOX4C0 CAS_COUNT_RD\nMBOX5C0 CAS_COUNT_RD\n"
                      "MBOX6C0 CAS_COUNT_RD\nMBOX7C0 CAS_COUNT_RD\n\nEXPORT lines "
                      "(MBOX0C0+MBOX1C0+MBOX2C0+MBOX3C0+MBOX4C0+MBOX5C0+MBOX6C0+MBOX7C0)/time\n");
    start();
    rotate();
    ASSERT_NEAR(value(own, "lines", CPUS(0)), ice_lakes[_i].in_first_eight);
    ASSERT_NEAR(value(memory, "memory_bytes_per_second", CPUS(0)), 64 * ice_lakes[_i].in_all);
    ck_assert(_i > 1 || !own->notes.count);
}
END_TEST

static const struct {
    const char *ddr, *hbm;
} xeon_maxes[] = { { "uncore_imc_", "uncore_hbm_" },
                   { "uncore_imc_", "uncore_type_14_" },
                   { "uncore_type_6_", "uncore_type_14_" },
                   { NULL, "uncore_hbm_" } };

START_TEST(memory_traffic_includes_hbm)
{
    use(fake_bare_machine("vendor_id : GenuineIntel\ncpu family : 6\nmodel : 143\n"));
    if (xeon_maxes[_i].ddr)
        add_pmu_set(xeon_maxes[_i].ddr, 0, FAKE_CHANNEL, UNCORE_FILES);
    fake_rate(engine.fake, FAKE_CHANNEL, CAS_READS, FAKE_ANY_CPU, 1);
    for (uint32_t pmu_set = 0; pmu_set < 32; pmu_set++) {
        add_pmu_set(xeon_maxes[_i].hbm, (int)pmu_set, FAKE_CHANNEL + 1 + pmu_set, UNCORE_FILES);
        fake_rate(engine.fake, FAKE_CHANNEL + 1 + pmu_set, CAS_READS, FAKE_ANY_CPU, 10);
        fake_rate(engine.fake, FAKE_CHANNEL + 1 + pmu_set, CAS_WRITES, FAKE_ANY_CPU, 5);
    }

    const struct group *memory = load("MEM");
    start();
    rotate();
    ASSERT_NEAR(value(memory, "memory_read_bytes_per_second", CPUS(0)),
                32 * 10 * 32 + (xeon_maxes[_i].ddr ? 64 : 0));
    ASSERT_NEAR(value(memory, "memory_write_bytes_per_second", NODE), 2 * 32 * 5 * 32);
}
END_TEST

START_TEST(xeon_6_has_memory_traffic_under_the_names_of_an_older_kernel)
{
    use(fake_bare_machine(GRANITE_RAPIDS));
    for (uint32_t pmu_set = 0; pmu_set < 12; pmu_set++) {
        add_pmu_set("uncore_type_6_", (int)pmu_set, FAKE_CHANNEL + pmu_set, UNCORE_FILES);
        fake_rate(engine.fake, FAKE_CHANNEL + pmu_set, 0xcf05, FAKE_ANY_CPU, 3);
        fake_rate(engine.fake, FAKE_CHANNEL + pmu_set, 0xcf06, FAKE_ANY_CPU, 4);
    }
    add_pmu_set("uncore_type_16_", 0, FAKE_CHANNEL - 1, UNCORE_FILES);

    const struct group *memory = load("MEM");
    start();
    rotate();
    ASSERT_NEAR(value(memory, "memory_bytes_per_second", CPUS(0)), 12 * 7 * 64);
}
END_TEST

/* Linux 6.1 lists both sockets for every unit, and refuses the one that lacks it. */
START_TEST(a_socket_that_lacks_a_pmu_set_has_the_traffic_of_its_others)
{
    const int lacking = 2 * _i, other = 2 - lacking;

    use(fake_intel(12));
    fake_rate(engine.fake, FAKE_CHANNEL, CAS_READS, FAKE_ANY_CPU, 5);
    fake_rate(engine.fake, FAKE_CHANNEL + 1, CAS_READS, FAKE_ANY_CPU, 7);
    fake_refuse(engine.fake, FAKE_CHANNEL + 1, CAS_READS, lacking, EINVAL);
    fake_refuse(engine.fake, FAKE_CHANNEL + 1, CAS_WRITES, lacking, EINVAL);

    const struct group *memory = load("MEM");
    start();
    rotate();
    ASSERT_NEAR(value(memory, "memory_bytes_per_second", CPUS(lacking)), 64 * 5);
    ASSERT_NEAR(value(memory, "memory_bytes_per_second", CPUS(other)), 64 * 12);
    ck_assert_int_eq(status(memory, "memory_bytes_per_second", lacking).state, STATE_MEASURING);
}
END_TEST

START_TEST(a_pmu_set_that_is_refused_for_another_reason_voids_the_sum)
{
    use(fake_intel(12));
    fake_refuse(engine.fake, FAKE_CHANNEL + 1, CAS_READS, _i ? 2 : FAKE_ANY_CPU,
                _i ? EBUSY : EINVAL);

    const struct group *memory = load("MEM");
    start();
    rotate();
    ck_assert_double_nan(value(memory, "memory_bytes_per_second", CPUS(2)));
}
END_TEST

/* The codes and masks of the kernel's nvidia_cspmu.c. Bit n of the loop's index adds link n. */
START_TEST(grace_adds_the_traffic_of_the_links_that_it_has)
{
    static const char *const links[] = { "nvidia_pcie_pmu_", "nvidia_nvlink_c2c0_pmu_",
                                         "nvidia_nvlink_c2c1_pmu_", "nvidia_cnvlink_pmu_" };
    double in_links = 0;

    use(fake_bare_machine("processor : 0\nCPU implementer : 0x41\nCPU part : 0xd4f\n"));
    add_pmu_set("nvidia_scf_pmu_", 0, FAKE_CHANNEL - 1,
                "cpumask 0\nformat/event config:0-32\nevents/cmem_rd_data event=0x1a5\n"
                "events/cmem_wr_total_bytes event=0x1db");
    fake_rate(engine.fake, FAKE_CHANNEL - 1, 0x1a5, FAKE_ANY_CPU, 1);
    fake_rate(engine.fake, FAKE_CHANNEL - 1, 0x1db, FAKE_ANY_CPU, 7);
    for (uint32_t link = 0; link < COUNT_OF(links); link++) {
        if (!(_i >> link & 1))
            continue;
        add_pmu_set(links[link], 0, FAKE_CHANNEL + link,
                    "cpumask 0\nformat/event config:0-32\nformat/root_port config1:0-9\n"
                    "format/rem_socket config1:0-3\nevents/rd_bytes_loc event=0x0\n"
                    "events/wr_bytes_loc event=0x2");
        fake_rate(engine.fake, FAKE_CHANNEL + link, 0x0, FAKE_ANY_CPU, 1000 << link);
        fake_rate(engine.fake, FAKE_CHANNEL + link, 0x2, FAKE_ANY_CPU, 2000 << link);
        in_links += 1000 << link;
    }

    const struct group *memory = load("MEM");
    start();
    rotate();
    ASSERT_NEAR(value(memory, "memory_read_bytes_per_second", CPUS(0)), 32 + in_links);
    ASSERT_NEAR(value(memory, "memory_write_bytes_per_second", CPUS(0)), 7 + 2 * in_links);
    engine.options.view = VIEW_TABLES;
    if (_i & 1)
        ck_assert_uint_eq(counter_of(find(memory, "PCIE0"))->encoding.config[1], 0x3ff);
    if (_i & 8)
        ck_assert_uint_eq(counter_of(find(memory, "CNVLINK1"))->encoding.config[1], 0xf);
}
END_TEST

/* The second mesh is on the second socket, or by the kernel's default on the first. */
START_TEST(meshes_count_memory_only_if_each_is_on_its_socket)
{
    use(fake_bare_machine("processor : 0\nCPU implementer : 0x41\nCPU part : 0xd0c\n"));
    fake_add_pmu(engine.fake, "armv8_pmuv3_0", (struct fake_pmu){ FAKE_CORE, 6, true },
                 "cpus 0-3\nformat/event config:0-15");
    for (int mesh = 0; mesh < 2; mesh++) {
        fake_add_pmu(engine.fake, mesh ? "arm_cmn_1" : "arm_cmn_0",
                     (struct fake_pmu){ FAKE_CHANNEL + mesh, 4, .shared = true },
                     "format/type config:0-15\nformat/eventid config:16-26\n"
                     "events/hnf_mc_reqs type=0x5,eventid=0xd\n"
                     "events/hnf_mc_retries type=0x5,eventid=0xc");
        fake_write(engine.fake, mesh && _i ? "2" : "0", PMU_FOLDER "/arm_cmn_%d/cpumask", mesh);
        fake_rate(engine.fake, FAKE_CHANNEL + mesh, 0xd0005, FAKE_ANY_CPU, 1000);
        fake_rate(engine.fake, FAKE_CHANNEL + mesh, 0xc0005, FAKE_ANY_CPU, 100);
    }

    const struct group *memory = load("MEM");
    start();
    rotate();
    if (_i)
        ASSERT_NEAR(value(memory, "memory_bytes_per_second", CPUS(0, 1)), 64 * 900);
    else
        ck_assert_double_nan(value(memory, "memory_bytes_per_second", CPUS(0, 1)));
}
END_TEST

void add_tests(TCase *tests)
{
    engine_add_fixture(tests);
    tcase_add_loop_test(tests, meshes_count_memory_only_if_each_is_on_its_socket, 0, 2);
    tcase_add_loop_test(tests, only_intels_dies_add_up_in_the_power_pmu, 0, COUNT_OF(dies));
    tcase_add_loop_test(tests, only_intels_dies_add_up_in_powercap, 0, COUNT_OF(dies));
    tcase_add_loop_test(tests, the_first_eight_mboxes_of_ice_lake_are_its_channels, 0,
                        COUNT_OF(ice_lakes));
    tcase_add_loop_test(tests, memory_traffic_includes_hbm, 0, COUNT_OF(xeon_maxes));
    tcase_add_test(tests, xeon_6_has_memory_traffic_under_the_names_of_an_older_kernel);
    tcase_add_loop_test(tests, a_socket_that_lacks_a_pmu_set_has_the_traffic_of_its_others, 0, 2);
    tcase_add_loop_test(tests, a_pmu_set_that_is_refused_for_another_reason_voids_the_sum, 0, 2);
    tcase_add_loop_test(tests, grace_adds_the_traffic_of_the_links_that_it_has, 0, 16);
    tcase_add_loop_test(tests, the_fabric_counts_memory_only_on_epyc, 0, 2);
    tcase_add_test(tests, powercap_is_read_by_package_name_across_many_wraps);
    tcase_add_test(tests, powercap_left_unread_for_too_long_is_unknown);
    tcase_add_test(tests, a_channel_that_the_machine_does_not_have_adds_nothing);
    tcase_add_test(tests, a_sum_that_leaves_channels_out_is_pointed_out);
    tcase_add_loop_test(tests, a_per_numa_event_is_taken_once_and_not_for_a_task, 0, 2);
}
