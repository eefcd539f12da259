#include "engine.h"

#include <stdlib.h>

static const struct topology *describe(const char *synthetic, const char *online)
{
    const struct topology *topology;

    use(fake_intel(12));
    setenv("HWLOC_SYNTHETIC", synthetic, 1);
    fake_write(engine.fake, online, "/sys/devices/system/cpu/online");
    ASSERT_OK(machine_topology(machine(), &topology, &engine.err));
    return topology;
}

static const struct {
    const char *synthetic, *online;
    int count[DOMAIN_COUNT];
    int cpu, sibling;
    const char *neighbours[DOMAIN_COUNT];
} nodes[] = {
    { "pack:2 die:2 group:2 [numa] l3:2 core:2 pu:2",
      "0-63",
      { 64, 32, 16, 8, 4, 2 },
      37,
      1,
      { "37", "36-37", "36-39", "32-39", "32-47", "32-63" } },
    /* Siblings numbered after all first threads, as Linux does on x86. */
    { "pack:2 [numa] l3:1 core:2 pu:2(indexes=0,4,1,5,2,6,3,7)",
      "0-7",
      { 8, 4, 2, 2, 2, 2 },
      6,
      1,
      { "6", "2,6", "2-3,6-7", "2-3,6-7", "2-3,6-7", "2-3,6-7" } },
    /* Sparse numbers, as when CPUs are offline. */
    { "pack:2 [numa] l3:1 core:2 pu:1(indexes=0,9,2,40)",
      "0,2,9,40",
      { 4, 4, 2, 2, 2, 2 },
      40,
      0,
      { "40", "40", "2,40", "2,40", "2,40", "2,40" } },
    /* Sub-NUMA clusters under one cache. */
    { "pack:1 l3:1 group:2 [numa] core:2 pu:1",
      "0-3",
      { 4, 4, 1, 2, 1, 1 },
      2,
      0,
      { "2", "2", "0-3", "2-3", "0-3", "0-3" } },
    /* DRAM and HBM beside the same CPUs, and L2 as the last level. */
    { "pack:1 [numa] [numa] l2:2 core:2 pu:1",
      "0-3",
      { 4, 4, 2, 2, 1, 1 },
      1,
      0,
      { "1", "1", "0-1", "0-3", "0-3", "0-3" } },
    { "pu:3", "0-2", { 3, 3, 1, 1, 1, 1 }, 1, 0, { "1", "1", "0-2", "0-2", "0-2", "0-2" } },
};

START_TEST(finds_each_cpus_neighbours)
{
    const struct topology *topology = describe(nodes[_i].synthetic, nodes[_i].online);
    const struct cpu_place *place = &topology->places[nodes[_i].cpu];

    ck_assert_int_eq(place->sibling, nodes[_i].sibling);
    for (enum domain domain = 0; domain < DOMAIN_COUNT; domain++) {
        struct cpuset found, wanted;

        ck_assert_int_eq(topology->count[domain], nodes[_i].count[domain]);
        topology_domain_cpus(topology, domain, place->index[domain], &found);
        ck_assert(cpuset_parse(&wanted, nodes[_i].neighbours[domain]));
        ck_assert_msg(cpuset_equal(&found, &wanted), "domain %d", domain);
    }
}
END_TEST

START_TEST(finds_the_size_of_each_cache)
{
    const struct cache *caches =
        describe("pack:1 l2:2(size=1048576) l1d:2(size=49152) l1i:1(size=32768) pu:1", "0-3")
            ->places[3]
            .caches;

    ck_assert_uint_eq(caches[0].bytes, 49152);
    ck_assert_uint_eq(caches[0].line_bytes, 64);
    ck_assert_uint_eq(caches[1].bytes, 1048576);
    ck_assert_uint_eq(caches[2].bytes, 0);
}
END_TEST

static const struct {
    const char *cpumask;
    enum domain domain;
    int pmu_instance_of_5;
} masks[] = { { "0,8", DOMAIN_SOCKET, 0 },
              { "0,4,8,12", DOMAIN_DIE, 1 },
              { "0,2,4,6,8,10,12,14", DOMAIN_CACHE, 2 },
              { "0-15", DOMAIN_CORE, 5 },
              { "8", DOMAIN_SOCKET, -1 } };

START_TEST(a_shared_counters_scope_follows_from_its_cpumask)
{
    describe("pack:2 die:2 [numa] l3:2 core:2 pu:1", "0-15");
    fake_write(engine.fake, masks[_i].cpumask, PMU_FOLDER "/power/cpumask");

    const struct metric *power = find(load("ENERGY"), "package_power_watts");
    ck_assert_int_eq(power->domain, masks[_i].domain);
    ck_assert_int_eq(counter_of(power)->pmu_set->pmu_instance_of[5], masks[_i].pmu_instance_of_5);
}
END_TEST

START_TEST(measures_around_offline_cpus)
{
    describe("pack:2 [numa] core:2 pu:1(indexes=0,9,2,40)", "0,2,9,40");
    for (int cpu = 0; cpu < FAKE_MAX_CPUS; cpu++)
        engine.fake->cpus[cpu].offline = !cpuset_has(&machine()->cpus, cpu);
    core_rate(SCALAR_DP, FAKE_ANY_CPU, 1e9);
    fake_rate(engine.fake, FAKE_CHANNEL, CAS_READS, 2, 1e6);
    fake_rate(engine.fake, FAKE_CHANNEL, CAS_READS, 0, 3e6);

    const struct group *flops = load("FLOPS_DP"), *memory = load("MEM");
    start();
    rotate();
    ASSERT_NEAR(value(flops, "dp_flops_per_second", CPUS(0, 2, 9, 40)), 4e9);
    ASSERT_NEAR(value(memory, "memory_bytes_per_second", CPUS(40)), 64e6);
    ASSERT_NEAR(value(memory, "memory_bytes_per_second", CPUS(9)), 192e6);
}
END_TEST

START_TEST(notices_when_cpus_come_or_go)
{
    const struct topology *topology;
    struct buffer scratch = { 0 };

    use(fake_intel(12));
    fake_write(engine.fake, "0-2\n", "/sys/devices/system/cpu/online");
    ck_assert_int_eq(machine_topology(machine(), &topology, &engine.err), -EAGAIN);
    ck_assert(!machine_cpus_changed(machine(), &scratch));
    fake_write(engine.fake, "0-3\n", "/sys/devices/system/cpu/online");
    ck_assert(machine_cpus_changed(machine(), &scratch));
    buffer_free(&scratch);
}
END_TEST

START_TEST(formulas_see_the_machines_size)
{
    use(fake_intel(12));
    setenv("HWLOC_SYNTHETIC", "pack:2 core:2 [numa] pu:1", 1);
    engine.options.view = VIEW_TABLES;

    const struct group *group = load_text("EVENTSET\nSW0 PAGE_FAULTS\n"
                                          "METRICS\nSize 10*num_sockets+num_numadomains\n");
    start();
    ASSERT_NEAR(value(group, "Size", CPUS(0)), 24);
}
END_TEST

void add_tests(TCase *tests)
{
    engine_add_fixture(tests);
    ADD_ROWS(tests, finds_each_cpus_neighbours, nodes);
    ADD_ROWS(tests, a_shared_counters_scope_follows_from_its_cpumask, masks);
    tcase_add_test(tests, finds_the_size_of_each_cache);
    tcase_add_test(tests, measures_around_offline_cpus);
    tcase_add_test(tests, notices_when_cpus_come_or_go);
    tcase_add_test(tests, formulas_see_the_machines_size);
}
