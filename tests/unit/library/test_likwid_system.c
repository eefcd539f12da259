/* The library's descriptions, on this machine. */
#include "test.h"

#include <likwid.h>
#include <sched.h>
#include <time.h>
#include <unistd.h>

static double seconds_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

START_TEST(a_timer_agrees_with_the_kernel)
{
    TimerData timer;
    double before_start = seconds_now();

    timer_start(&timer);
    double after_start = seconds_now();
    usleep(20000);
    double before_stop = seconds_now();
    timer_stop(&timer);
    double after_stop = seconds_now();

    ck_assert_double_ge(timer_print(&timer), (before_stop - after_start) * 0.99);
    ck_assert_double_le(timer_print(&timer), (after_stop - before_start) * 1.01);
}
END_TEST

START_TEST(the_mask_holds_until_finalize)
{
    cpu_set_t mask;
    int cpu = sched_getcpu();

    ck_assert_int_eq(sched_getaffinity(0, sizeof mask, &mask), 0);
    ck_assert_int_eq(topology_init(), 0);
    ck_assert_int_eq(likwid_pinThread(cpu), 1);
    ck_assert_int_eq(likwid_pinThread(-1), 0);
    ck_assert_int_eq(likwid_pinProcess(1 << 20), 0);
    ck_assert_int_eq(likwid_getProcessorId(), cpu);
    ck_assert_int_eq(get_cpuTopology()->activeHWThreads, CPU_COUNT(&mask));
    topology_finalize();
    ck_assert_int_eq(get_cpuTopology()->activeHWThreads, 1);
    ck_assert(get_cpuTopology()->threadPool[cpu].inCpuSet);
    ck_assert_int_eq(sched_setaffinity(0, sizeof mask, &mask), 0);
    topology_finalize();
}
END_TEST

/* Under AddressSanitizer, this finds a pointer into what another module has freed. */
START_TEST(each_part_lives_until_its_own_finalize)
{
    for (int round = 0; round < 3; round++) {
        const AffinityDomains *affinity = get_affinityDomains();
        const NumaTopology *numa = get_numaTopology();
        int cpus[2] = { -1, -1 };

        ck_assert_int_eq(cpustr_to_cpulist("N", cpus, 1), 1);
        ck_assert_int_eq(cpus[1], -1);
        ck_assert_ptr_eq(get_cpuInfo(), get_cpuInfo());
        topology_finalize();
        ck_assert_str_eq(affinity->domains[0].tag, "N");
        ck_assert_int_eq(affinity->domains[0].processorList[0], cpus[0]);
        affinity_finalize();
        affinity_finalize();
        ck_assert_int_gt(numa->nodes[0].numberOfProcessors, 0);
        numa_finalize();
    }
}
END_TEST

START_TEST(bad_arguments_are_refused)
{
    PowerData data;
    int cpu;

    ck_assert_int_eq(cpustr_to_cpulist(NULL, &cpu, 1), 0);
    ck_assert_int_eq(cpustr_to_cpulist("N", &cpu, -1), 0);
    ck_assert_int_eq(config_setGroupPath(NULL), -EINVAL);
    ck_assert_int_eq(config_setGroupPath("/proc/cpuinfo"), -ENOTDIR);
    ck_assert_int_eq(config_setGroupPath("/proc/no-such-folder"), -ENOENT);
    ck_assert_int_eq(power_start(&data, 0, (PowerType)NUM_POWER_DOMAINS), -EINVAL);
    ck_assert_int_eq(power_start(&data, -1, PKG), -EINVAL);
    ck_assert_double_nan(power_printEnergy(&data));
    ck_assert_int_eq(thermal_read(-1, &(uint32_t){ 0 }), -EINVAL);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_timer_agrees_with_the_kernel);
    tcase_add_test(tests, the_mask_holds_until_finalize);
    tcase_add_test(tests, each_part_lives_until_its_own_finalize);
    tcase_add_test(tests, bad_arguments_are_refused);
}
