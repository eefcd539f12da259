/* From the processes on a GPU to the job that gets its figures. */
#include "fake_os.h"
#include "test.h"

#include "agent/jobs/gpu_shares.h"

#include <stdio.h>

#define SCOPE "0::/system.slice/slurmstepd.scope/"

/* /proc/PID/cgroup, as cgroups(7) describes it, for the trees of docs/reference/jobs.md. */
static const struct {
    const char *cgroups, *job;
} processes[] = {
    { SCOPE "job_12/step_0/user/task_0\n", "12" },
    { SCOPE "sEKNKTV3WPV500/step_0/user/task_0\n", "sEKNKTV3WPV500" },
    { "0::/system.slice/slurm_n1_slurmstepd.scope/job_12\n", "12" },
    { "0::/../slurmstepd.scope/job_12/step_0\n", "12" }, /* from a cgroup namespace */
    { "0::/system.slice/docker-1f.scope/system.slice/slurmstepd.scope/job_12\n", "12" },
    { "9:pids:/system.slice/slurmd.service\n3:cpu,cpuacct:/slurm_n1/uid_5/job_12/step_0\n0::/\n",
      "12" },
    { "4:cpuset:/pbs_jobs.service/jobid/12[3].server\n", "12[3].server" },
    { "0::/pbs_jobs.service/jobs/12.server/1\n", "12.server" },
    { SCOPE "job_12/step_0/slurmstepd.scope/job_13\n", "12" },
    { SCOPE "system\n", "" },
    { SCOPE "\njob_12\n", "" },
    { "0::/user.slice/slurmstepd.scope/job_12\n", "" },
    { "0::/kubepods.slice/slurm/uid_5/job_12\n", "" },
    { "0::/system.slice/other.service/pbs_jobs.service/jobs/12\n", "" },
    { "4:cpuset:/torque/12.server\n", "12.server" },
    { "4:cpuset:/pbspro.slice/pbspro-12.a\\x2db.slice\n", "12.a-b" },
    { "4:cpuset:/kubepods/burstable/pod0a-1b/c0ffee\n", "0a-1b" },
    { "0::/kubepods.slice/kubepods-pod0a_1b.slice/cri-containerd-c0ffee.scope/pod2c\n", "0a-1b" },
    { "0::/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-besteffort.slice/"
      "kubelet-kubepods-besteffort-pod0a1b.slice/crio-c0ffee.scope\n",
      "0a1b" },
    { "0::/user.slice/kubepods/pod0a-1b\n", "" },
    { "", "" },
};

START_TEST(a_process_is_in_the_job_that_its_cgroup_names)
{
    char job[JOB_ID_SIZE] = "";

    ck_assert_int_eq(job_name_of_process(processes[_i].cgroups, "pbs_jobs", job),
                     *processes[_i].job != '\0');
    ck_assert_str_eq(job, processes[_i].job);
}
END_TEST

/* Each word is a look at one GPU, and each letter a process: of the jobs 1 and 2, of a job 3 that
 * is not running, of a (d)aemon, or one that is (g)one. "-" is none, "?" a reading that is missing,
 * and "e" ends job 2. After each look, the GPU is job 1's (o)wn, (s)hared, (u)nknown or not held.
 */
static const struct {
    const char *looks, *states;
} stories[] = {
    { "- 1 1 11", "-uoo" },        { "1 1 - g - 1", "uooooo" }, { "2 2", "--" },
    { "1 12 1 1 1e 1", "usssso" }, { "2 1 1", "-ss" },          { "1 13 1 1", "usso" },
    { "1d 1d d - -", "uosso" },    { "1 1 ? 1 1", "uouuo" },
};

static struct gpu_users users_of(const char *look)
{
    struct fake_os *fake = fake_new();
    struct gpu_processes found = { 0 };
    struct gpu_users users;
    struct buffer text = { 0 };

    fake_write(fake, "0::/system.slice/xorg.service\n", "/proc/%d/cgroup", 'd');
    fake_write(fake, SCOPE "job_1/step_0\n", "/proc/%d/cgroup", '1');
    fake_write(fake, SCOPE "job_2/step_0\n", "/proc/%d/cgroup", '2');
    fake_write(fake, SCOPE "job_3/step_0\n", "/proc/%d/cgroup", '3');
    for (; *look && strchr("123dg", *look); look++)
        found.items[found.count++].pid = (unsigned char)*look;
    gpu_users_find(&users, &found, &fake->os, &(struct job_places){ "", "/proc", "pbs" }, &text);
    buffer_free(&text);
    fake_free(fake);
    return users;
}

START_TEST(a_gpu_counts_for_a_job_that_had_it_alone_at_both_ends)
{
    struct job second = { .cgroup.name = "2" }, first = { &second, .cgroup.name = "1" };
    struct job_tracker tracker = { &first };
    const double values[GPU_COUNTER_COUNT] = { [GPU_ENERGY] = 3000 };
    char states[16] = "", look[8];
    int length;

    for (const char *rest = stories[_i].looks; sscanf(rest, "%7s%n", look, &length) == 1;
         rest += length) {
        const struct gpu_users users = users_of(look);
        const struct gpu_usage usage[] = { { NULL }, { *look == '?' ? NULL : &users, values, 10 } };
        struct job_gpu gpus[GPU_LIMIT];
        char *state = &states[strlen(states)];

        second.has_ended |= strchr(look, 'e') != NULL;
        gpu_shares_assign(&tracker, usage, COUNT_OF(usage));
        if (!gpu_shares_measure(&first, usage, gpus))
            *state = '-';
        else if (gpus[0].figures[JOB_GPU_POWER] == 300)
            *state = 'o';
        else
            *state = gpus[0].is_shared ? 's' : 'u';
    }
    ck_assert_str_eq(states, stories[_i].states);
}
END_TEST

START_TEST(a_gpu_without_averages_and_energy_gives_its_gauges)
{
    const struct job job = { .gpus = { 1, 1 } };
    double values[GPU_COUNTER_COUNT];
    struct job_gpu gpus[GPU_LIMIT];

    for (int i = 0; i < GPU_COUNTER_COUNT; i++)
        values[i] = NAN;
    values[GPU_UTILIZATION] = 0.5;
    values[GPU_POWER] = 200;
    ck_assert_uint_eq(gpu_shares_measure(&job, &(struct gpu_usage){ NULL, values, 10 }, gpus), 1);
    ck_assert_double_eq(gpus[0].figures[JOB_GPU_BUSY], 0.5);
    ck_assert_double_eq(gpus[0].figures[JOB_GPU_POWER], 200);
    ck_assert_double_nan(gpus[0].figures[JOB_GPU_SM]);
}
END_TEST

/* Two modules. The first die of one has its power, and the second die of the other. */
static const struct {
    gpu_set own;
    int other_half; /* of GPU 0 */
    double watts;
} modules[] = {
    { 0x1, 1, 0 },   { 0x2, 1, 0 },   { 0x3, 1, 500 }, { 0x6, 1, 0 }, { 0x9, 1, 0 },
    { 0xc, 1, 300 }, { 0xf, 1, 800 }, { 0x3, 0, 0 },   { 0x9, 3, 0 },
};

START_TEST(a_modules_power_needs_both_of_its_dies)
{
    const struct job job = { .gpus = { 0xf, modules[_i].own } };
    const double power[] = { 500, NAN, NAN, 300 };
    double values[4][GPU_COUNTER_COUNT] = { 0 }, watts = 0;
    struct gpu_usage usage[4];
    struct job_gpu gpus[GPU_LIMIT];

    for (int gpu = 0; gpu < 4; gpu++) {
        values[gpu][GPU_ENERGY] = NAN;
        values[gpu][GPU_POWER] = power[gpu];
        usage[gpu] = (struct gpu_usage){ NULL, values[gpu], 10, true, gpu % 2 ? -1 : 1 };
    }
    usage[0].other_half = modules[_i].other_half;
    ck_assert_uint_eq(gpu_shares_measure(&job, usage, gpus), 4);
    for (int gpu = 0; gpu < 4; gpu++)
        watts += fmax(0, gpus[gpu].figures[JOB_GPU_POWER]);
    ck_assert_double_eq(watts, modules[_i].watts);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_ROWS(tests, a_modules_power_needs_both_of_its_dies, modules);
    ADD_ROWS(tests, a_process_is_in_the_job_that_its_cgroup_names, processes);
    ADD_ROWS(tests, a_gpu_counts_for_a_job_that_had_it_alone_at_both_ends, stories);
    tcase_add_test(tests, a_gpu_without_averages_and_energy_gives_its_gauges);
}
