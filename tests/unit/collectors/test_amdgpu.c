/* AMD's GPUs: the files, and the agent as they come, sleep and go. */
#include "fake_agent.h"
#include "fake_gpus.h"

#include "collectors/gpu/gpu.h"

#include <math.h>

enum { BUS = 0x0a, LATER_BUS = 0xc1 };

static struct fake_os *fake;
static struct gpu_list *list;
static struct gpu *gpu;
static struct gpu_sample sample;
static struct error err;

static void prepare(void)
{
    fake = fake_new();
    fake_gpu(fake, LATER_BUS, true);
    fake_gpu(fake, BUS, true);
}

static void open_first(void)
{
    ck_assert_int_eq(gpu_list_open(&fake->os, GPU_AMD, &list, &err), 0);
    ck_assert_int_eq(gpu_open(list, 0, &gpu, &err), 0);
}

static void finish(void)
{
    gpu_close(gpu);
    gpu_list_close(list);
    fake_free(fake);
}

static int take(void)
{
    return gpu_sample_take(gpu, GPU_ALL_COUNTERS, &sample, &err);
}

START_TEST(gives_base_units_and_nothing_else)
{
    const double wanted[GPU_COUNTER_COUNT] = {
        [GPU_UTILIZATION] = 0.87,
        [GPU_MEMORY_UTILIZATION] = 0.41,
        [GPU_MEMORY_USED] = 10737418240,
        [GPU_MEMORY_SIZE] = 68702699520,
        [GPU_POWER] = FAKE_GPU_WATTS,
        [GPU_POWER_LIMIT] = 350,
        [GPU_CLOCK] = 1.7e9,
        [GPU_MEMORY_CLOCK] = 1.6e9,
        [GPU_TEMPERATURE] = 61,
    };

    prepare();
    open_first();
    ck_assert_int_eq(gpu_list_count(list), 2);
    ck_assert_str_eq(gpu_identity(gpu)->pci_address, "0000:0a:00.0");
    ck_assert_str_eq(gpu_identity(gpu)->name, "Instinct MI210");
    ck_assert_str_eq(gpu_identity(gpu)->uuid, "GPU-a1b2c3d4e5f60718");
    ck_assert_int_eq(gpu_identity(gpu)->minor, 129);
    ck_assert_int_eq(take(), 0);
    for (int i = 0; i < GPU_COUNTER_COUNT; i++)
        ck_assert_msg(wanted[i] > 0 ? sample.values[i] == wanted[i] : isnan(sample.values[i]),
                      "%s is %g", gpu_counters[i].name, sample.values[i]);
    finish();
}
END_TEST

/* An MI300 has neither the average power nor the edge's sensor. */
START_TEST(takes_the_other_file_and_leaves_out_nonsense)
{
    prepare();
    fake_write(fake, NULL, FAKE_AMDGPU "hwmon/hwmon4/power1_average", BUS);
    fake_write(fake, "140000000\n", FAKE_AMDGPU "hwmon/hwmon4/power1_input", BUS);
    fake_write(fake, NULL, FAKE_AMDGPU "hwmon/hwmon4/temp1_input", BUS);
    fake_write(fake, "\n", FAKE_AMDGPU "product_name", BUS);
    fake_write(fake, "N/A\n", FAKE_AMDGPU "gpu_busy_percent", BUS);
    fake_write(fake, "", FAKE_AMDGPU "mem_busy_percent", BUS);
    open_first();
    ck_assert_str_eq(gpu_identity(gpu)->name, "AMD GPU 0x740f");
    ck_assert_int_eq(take(), 0);
    ck_assert_double_eq(sample.values[GPU_POWER], 140);
    ck_assert_double_eq(sample.values[GPU_TEMPERATURE], 74);
    ck_assert_double_nan(sample.values[GPU_UTILIZATION]);
    ck_assert_double_nan(sample.values[GPU_MEMORY_UTILIZATION]);
    finish();
}
END_TEST

START_TEST(the_zeros_of_a_modules_second_die_are_no_values)
{
    prepare();
    fake_write(fake, "0\n", FAKE_AMDGPU "hwmon/hwmon4/power1_average", BUS);
    fake_write(fake, "0\n", FAKE_AMDGPU "hwmon/hwmon4/power1_cap", BUS);
    fake_write(fake, "0\n", FAKE_AMDGPU "gpu_busy_percent", BUS);
    open_first();
    ck_assert_int_eq(take(), 0);
    ck_assert_double_nan(sample.values[GPU_POWER]);
    ck_assert_double_nan(sample.values[GPU_POWER_LIMIT]);
    ck_assert_double_eq(sample.values[GPU_UTILIZATION], 0);
    finish();
}
END_TEST

/* For each GPU: whether it is a die of an MI250(X) or an MI210, and where its other half is. */
static const struct {
    const char *devices, *halves;
} nodes[] = { { "x8xx", "><><" }, { "1xx", "-><" }, { "xxx", "???" } };

START_TEST(a_modules_dies_are_neighbours)
{
    const char *devices = nodes[_i].devices;
    char halves[8] = "";

    fake = fake_new();
    for (int i = 0; devices[i]; i++) {
        fake_gpu(fake, BUS + i, true);
        if (devices[i] != '1')
            fake_write(fake, devices[i] == '8' ? "0x7408\n" : "0x740c\n", FAKE_AMDGPU "device",
                       BUS + i);
    }
    open_first();
    for (int i = 0; devices[i]; i++) {
        gpu_close(gpu);
        ck_assert_int_eq(gpu_open(list, i, &gpu, &err), 0);
        halves[i] = "-<?>"[gpu_identity(gpu)->is_half ? 2 + gpu_identity(gpu)->other_half : 0];
    }
    ck_assert_str_eq(halves, nodes[_i].halves);
    finish();
}
END_TEST

START_TEST(follows_sensors_that_were_registered_anew)
{
    prepare();
    open_first();
    fake_gpu(fake, BUS, false);
    fake_write(fake, "0x740f\n", FAKE_AMDGPU "device", BUS);
    fake_write(fake, "40000\n", FAKE_AMDGPU "hwmon/hwmon9/temp1_input", BUS);
    ck_assert_int_eq(take(), 0);
    ck_assert_int_eq(take(), 0);
    ck_assert_double_eq(sample.values[GPU_TEMPERATURE], 40);
    finish();
}
END_TEST

START_TEST(reads_no_sensor_of_a_suspended_gpu)
{
    prepare();
    fake_write(fake, "suspended\n", FAKE_AMDGPU "power/runtime_status", BUS);
    open_first();

    long before = fake->calls.fallible;
    ck_assert_int_eq(take(), -EAGAIN);
    ck_assert_int_eq(fake->calls.fallible - before, 1);
    ck_assert(!sample.is_taken);
    finish();
}
END_TEST

START_TEST(a_process_uses_the_gpus_where_it_has_memory)
{
    struct gpu_processes found;

    prepare();
    /* A second partition. */
    fake_write(fake, "location_id 2561\ndomain 0\n", FAKE_KFD "topology/nodes/99/properties");
    fake_write(fake, "77\n", FAKE_KFD "topology/nodes/99/gpu_id");
    /* The same bus in another domain. */
    fake_write(fake, "location_id 2560\ndomain 1\n", FAKE_KFD "topology/nodes/98/properties");
    fake_write(fake, "78\n", FAKE_KFD "topology/nodes/98/gpu_id");
    fake_write(fake, "4096\n", FAKE_KFD "proc/500/vram_%d", 1000 + BUS);
    fake_write(fake, "100\n", FAKE_KFD "proc/500/vram_77");
    fake_write(fake, "0\n", FAKE_KFD "proc/501/vram_%d", 1000 + BUS);
    fake_write(fake, "8192\n", FAKE_KFD "proc/501/vram_%d", 1000 + LATER_BUS);
    fake_write(fake, "8192\n", FAKE_KFD "proc/501/vram_78");
    open_first();
    ck_assert(gpu_identity(gpu)->is_partitioned);
    ck_assert_int_eq(gpu_list_processes(gpu, &found, &err), 0);
    ck_assert_uint_eq(found.count, 1);
    ck_assert_int_eq(found.items[0].pid, 500);
    ck_assert_double_eq(found.items[0].memory_bytes, 4196);
    finish();
}
END_TEST

START_TEST(processes_are_unknown_without_kfd)
{
    prepare();
    fake_write(fake, NULL, FAKE_KFD "topology/nodes/%d/gpu_id", BUS);
    open_first();
    ck_assert_int_lt(gpu_list_processes(gpu, &(struct gpu_processes){ 0 }, &err), 0);
    finish();
}
END_TEST

static void rotate(struct fake_agent *a, int times)
{
    for (int i = 0; i < times; i++)
        fake_agent_rotate(a);
}

static enum task_state first_state(const struct fake_agent *a)
{
    return runner_next(agent_runner(a->agent), NULL, COLLECTS_GPU)->state;
}

/* The longest wait for a look is 64 rotations. What it finds is read two rotations later. */
enum { FOUND_WITHIN = 66 };

START_TEST(the_agent_follows_gpus_that_come_sleep_and_go)
{
    struct fake_agent a;

    fake_agent_prepare(&a, "");
    ck_assert_int_eq(fake_agent_start(&a), 0);
    rotate(&a, 100);
    ck_assert(a.gpus == 0 && !gpu_drivers_are_held());

    fake_gpu(a.fake, BUS, true);
    rotate(&a, FOUND_WITHIN);
    ck_assert_int_eq(a.gpus, 1);
    fake_gpu(a.fake, LATER_BUS, true);
    rotate(&a, FOUND_WITHIN);
    ck_assert_int_eq(a.gpus, 2);

    fake_write(a.fake, "suspended\n", FAKE_AMDGPU "power/runtime_status", BUS);
    rotate(&a, 1);
    ck_assert(a.gpus == 1 && first_state(&a) == TASK_SUSPENDED);
    fake_gpu(a.fake, BUS, true);
    rotate(&a, 1);
    ck_assert_int_eq(a.gpus, 2);

    a.fake->workers_starve = true;
    rotate(&a, 1);
    ck_assert(a.gpus == 0 && first_state(&a) == TASK_LATE && a.cpus == 4);
    a.fake->workers_starve = false;
    rotate(&a, 2);
    ck_assert_int_eq(a.gpus, 2);

    fake_gpu(a.fake, BUS, false);
    fake_gpu(a.fake, LATER_BUS, false);
    rotate(&a, FOUND_WITHIN);
    ck_assert(a.gpus == 0 && first_state(&a) == TASK_LOST);
    fake_gpu(a.fake, BUS, true);
    fake_gpu(a.fake, LATER_BUS, true);
    rotate(&a, FOUND_WITHIN);
    ck_assert_int_eq(a.gpus, 2);
    fake_agent_finish(&a);
    ck_assert(!gpu_drivers_are_held());
}
END_TEST

/* Otherwise the next GPU would take its number, and no series would say that one is missing. */
START_TEST(a_gpu_that_goes_keeps_its_number)
{
    struct fake_agent a;

    fake_agent_prepare(&a, "");
    fake_gpu(a.fake, BUS, true);
    fake_gpu(a.fake, LATER_BUS, true);
    ck_assert_int_eq(fake_agent_start(&a), 0);
    rotate(&a, 1);
    ck_assert_int_eq(a.gpus, 2);
    fake_gpu(a.fake, BUS, false);
    rotate(&a, FOUND_WITHIN);
    ck_assert(a.gpus == 1 && first_state(&a) == TASK_LOST);
    fake_agent_finish(&a);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_set_timeout(tests, 120);
    tcase_add_test(tests, gives_base_units_and_nothing_else);
    tcase_add_test(tests, takes_the_other_file_and_leaves_out_nonsense);
    tcase_add_test(tests, the_zeros_of_a_modules_second_die_are_no_values);
    ADD_ROWS(tests, a_modules_dies_are_neighbours, nodes);
    tcase_add_test(tests, follows_sensors_that_were_registered_anew);
    tcase_add_test(tests, reads_no_sensor_of_a_suspended_gpu);
    tcase_add_test(tests, a_process_uses_the_gpus_where_it_has_memory);
    tcase_add_test(tests, processes_are_unknown_without_kfd);
    tcase_add_test(tests, the_agent_follows_gpus_that_come_sleep_and_go);
    tcase_add_test(tests, a_gpu_that_goes_keeps_its_number);
}
