/* What jobs are told that they did, against what their CPUs were made to do. */
#include "fake_agent.h"

#include "agent/reports/report_json.h"

#include <stdlib.h>
#include <unistd.h>

enum { JOBS = 64 };
enum { INSTRUCTIONS, DP_FLOPS, SP_FLOPS, JOULES, BYTES, AMOUNT_COUNT };

static const char *const names[AMOUNT_COUNT] = { "instructions_per_second", "dp_flops_per_second",
                                                 "sp_flops_per_second", "package_power_watts",
                                                 "memory_bytes_per_second" };
/* Of one CPU at full work. */
static const double rates[AMOUNT_COUNT] = { 3e9, TRUE_FLOPS_PER_CPU, 5e8, TRUE_WATTS / 4, 64e6 };

static struct fake_agent a;

static struct told {
    double amounts[AMOUNT_COUNT], seconds, dormant_seconds, covered_seconds, allocated_seconds;
    bool has_estimated_cores, knows_energy, was_found_running;
    int ends;
} told[JOBS]; /* by id */

static void rotated(void *context, const struct job_rotation *rotation)
{
    struct told *own = &told[strtol(rotation->job->id, NULL, 10)];

    (void)context;
    for (int i = 0; i < AMOUNT_COUNT; i++)
        own->amounts[i] +=
            fmax(job_rotation_value(rotation, names[i]).value, 0) * rotation->seconds;
    own->seconds += rotation->seconds;
    own->dormant_seconds += rotation->dormant_seconds;
    own->covered_seconds += rotation->coverage * rotation->seconds;
    own->allocated_seconds += rotation->allocated_cpu_seconds;
    own->has_estimated_cores |= job_rotation_value(rotation, names[DP_FLOPS]).is_estimate;
    own->knows_energy |= !isnan(job_rotation_value(rotation, names[JOULES]).value);
    own->was_found_running = rotation->job->was_found_running;
}

static void ended(void *context, const struct job_identity *job, int64_t wall_ns)
{
    (void)context, (void)wall_ns;
    told[strtol(job->id, NULL, 10)].ends++;
}

static void work(int cpu, double share)
{
    fake_rate(a.fake, FAKE_CORE, 0xc0, cpu, share * rates[INSTRUCTIONS]);
    fake_rate(a.fake, FAKE_CORE, 0x3c, cpu, share * 2e9);
    fake_rate(a.fake, FAKE_CORE, 0x1c7, cpu, share * rates[DP_FLOPS]);
    fake_rate(a.fake, FAKE_CORE, 0x2c7, cpu, share * rates[SP_FLOPS]);
}

/* Ends where a rotation of 60 s begins. Job 1 has been there all along, on CPU 0. */
static void start_with(int held_counters)
{
    memset(told, 0, sizeof told);
    fake_agent_prepare(&a, "");
    for (int cpu = 0; cpu < 4; cpu++)
        a.fake->cpus[cpu].held = held_counters;
    work(FAKE_ANY_CPU, 1);
    fake_agent_job(&a, 1, "0");
    ck_assert_msg(!fake_agent_start(&a), "%s", a.err.message);
    for (int i = 0; i < 3; i++)
        fake_agent_rotate(&a);
    agent_observe_jobs(a.agent, (struct job_observer){ rotated, ended });
}

static void finish(void)
{
    fake_agent_finish(&a);
}

static void assert_amount(int id, int amount, double cpu_seconds, double tolerance)
{
    double ratio = told[id].amounts[amount] / (cpu_seconds * rates[amount]);

    ck_assert_msg(fabs(ratio - 1) <= tolerance, "job %d has %g of its %s", id, ratio,
                  names[amount]);
}

static void assert_did(int id, double cpu_seconds)
{
    for (int amount = 0; amount < AMOUNT_COUNT; amount++)
        assert_amount(id, amount, cpu_seconds, 0.002);
    ck_assert_double_eq_tol(told[id].allocated_seconds, cpu_seconds, 0.01);
}

static const struct {
    int held_counters, slices;
} plans[] = { { 0, 2 }, { 1, 3 } };

/* Each task idles at both ends, as under a batch system, and works harder than the one before. */
START_TEST(every_task_of_an_array_gets_every_figure)
{
    start_with(plans[_i].held_counters);
    ck_assert_int_eq(agent_cpu_counters(a.agent)->plan->slice_count, plans[_i].slices);
    work(2, 0);
    for (int id = 2; id < JOBS; id++) {
        fake_agent_job(&a, id, "2");
        fake_agent_run(&a, 0.05);
        work(2, id / 32.0);
        fake_agent_run(&a, 3);
        work(2, 0);
        fake_agent_run(&a, 0.02);
        fake_agent_job(&a, id, NULL);
        fake_agent_run(&a, 0.137);

        ck_assert_int_eq(told[id].ends, 1);
        ck_assert(!told[id].was_found_running);
        ck_assert_double_eq_tol(told[id].covered_seconds, 3.07, 0.005);
        assert_amount(id, JOULES, 3.07, 0.002);
        for (int amount = INSTRUCTIONS; amount <= SP_FLOPS; amount++)
            assert_amount(id, amount, 3 * id / 32.0, 0.03);
    }
    ck_assert(told[1].was_found_running);
}
END_TEST

/* Just before a rotation ends, and just after one has begun, most slices have had no turn. */
START_TEST(a_part_that_misses_a_slice_stays_in_the_totals)
{
    start_with(plans[_i].held_counters);
    fake_agent_run(&a, 59.99);
    fake_agent_job(&a, 2, "2-3");
    fake_agent_run(&a, 185);
    fake_agent_job(&a, 2, NULL);
    fake_agent_run(&a, 1);
    assert_did(2, 2 * 185);
    ck_assert_double_eq_tol(told[2].covered_seconds, 185, 0.01);
}
END_TEST

START_TEST(quick_turns_cost_the_node_no_figure)
{
    start_with(plans[_i].held_counters);
    for (int id = 2; id < 14; id++) {
        fake_agent_run(&a, 5 * (id - 2) + 0.5);
        fake_agent_job(&a, id, "2");
        fake_agent_run(&a, 1);
        fake_agent_job(&a, id, NULL);
        agent_attend(a.agent);
        for (int i = 0; i < 3; i++) {
            fake_agent_rotate(&a);
            ck_assert(!isnan(a.flops));
        }
    }
}
END_TEST

static uint64_t reads_of(int cpu)
{
    uint64_t sum = 0;

    /* Each interrupt costs a fake event 1 ns. */
    for (int fd = 0; fd < a.fake->event_limit; fd++) {
        const struct fake_event *event = &a.fake->events[fd];

        sum += event->open && event->cpu == cpu ? event->enabled_ns % 1000 : 0;
    }
    return sum;
}

/* The sockets' counters are read on CPUs 0 and 2. */
START_TEST(a_cut_interrupts_no_neighbour)
{
    start_with(0);
    fake_agent_run(&a, 1);

    uint64_t before[] = { reads_of(0), reads_of(1), reads_of(3) };
    fake_agent_job(&a, 2, "2");
    fake_agent_run(&a, 3);
    fake_agent_job(&a, 2, NULL);
    fake_agent_run(&a, 3);
    assert_did(2, 3);
    ck_assert(reads_of(0) == before[0] && reads_of(1) == before[1] && reads_of(3) == before[2]);
}
END_TEST

START_TEST(a_job_that_moves_gets_each_cpu_for_its_time)
{
    start_with(0);
    fake_agent_job(&a, 2, "1-2");
    fake_agent_run(&a, 10);
    fake_agent_job(&a, 2, "2-3");
    fake_agent_run(&a, 5);
    fake_agent_job(&a, 2, "3");
    fake_agent_run(&a, 100);
    fake_agent_job(&a, 2, NULL);
    fake_agent_run(&a, 1);
    assert_did(2, 2 * 15 + 100);
}
END_TEST

START_TEST(a_shared_cpu_counts_once)
{
    start_with(0);
    fake_agent_run(&a, 10);
    fake_agent_job(&a, 2, "0");
    fake_agent_run(&a, 20);
    fake_agent_job(&a, 2, NULL);
    fake_agent_run(&a, 30.5);
    assert_did(1, 50);
    assert_did(2, 10);
    ck_assert(told[1].has_estimated_cores && told[2].has_estimated_cores);
}
END_TEST

#define FREEZER "/sys/fs/cgroup/freezer/slurm/uid_%d/job_%d/step_0/"

static void freeze(int id, const char *state)
{
    fake_write(a.fake, "101\n", FREEZER "tasks", FAKE_JOB_UID, id);
    fake_write(a.fake, state, FREEZER "freezer.state", FAKE_JOB_UID, id);
}

START_TEST(a_suspended_job_and_the_one_that_preempts_it_each_get_their_own)
{
    start_with(plans[_i].held_counters);
    freeze(2, "THAWED\n");
    fake_agent_job(&a, 2, "2-3");
    fake_agent_run(&a, 12);
    freeze(2, "FROZEN\n");
    fake_agent_run(&a, 0.5);
    fake_agent_job(&a, 3, "2-3");
    work(FAKE_ANY_CPU, 2);
    fake_agent_run(&a, 100);
    fake_agent_job(&a, 3, NULL);
    work(FAKE_ANY_CPU, 1);
    fake_agent_run(&a, 0.5);
    freeze(2, "THAWED\n");
    fake_agent_run(&a, 4);
    agent_stop(a.agent);
    assert_did(2, 2 * 16);
    ck_assert_double_eq_tol(told[2].dormant_seconds, 101, 0.01);
    assert_amount(3, DP_FLOPS, 2 * 2 * 100, 0.002);
    assert_amount(3, JOULES, 2 * 100, 0.002);
    ck_assert(!told[2].has_estimated_cores && !told[3].has_estimated_cores);
}
END_TEST

START_TEST(an_empty_leftover_is_no_job)
{
    start_with(0);
    fake_write(a.fake, "", "/sys/fs/cgroup/cpuset/slurm/uid_%d/job_2/tasks", FAKE_JOB_UID);
    fake_agent_job(&a, 2, "0");
    fake_agent_run(&a, 70);
    agent_stop(a.agent);
    assert_did(1, 70);
    ck_assert(told[2].seconds == 0 && told[2].dormant_seconds == 0);
}
END_TEST

START_TEST(a_stop_loses_nothing)
{
    start_with(0);
    fake_agent_run(&a, 7);
    agent_stop(a.agent);
    assert_did(1, 7);
    ck_assert_int_eq(told[1].ends, 0);
}
END_TEST

START_TEST(a_new_plan_loses_nothing)
{
    start_with(0);
    fake_agent_run(&a, 59.99);
    fake_agent_job(&a, 2, "2");
    ck_assert_int_eq(fake_agent_reload(&a, "pack: false\n"), 0);
    fake_agent_run(&a, 70.01);
    agent_stop(a.agent);
    assert_did(1, 130);
    assert_did(2, 70.01);
}
END_TEST

START_TEST(a_pause_costs_only_its_own_time)
{
    start_with(0);
    fake_agent_run(&a, 7);
    agent_pause(a.agent, 20 * NS_PER_S);
    fake_agent_run(&a, 100);
    agent_stop(a.agent);
    for (int amount = 0; amount < AMOUNT_COUNT; amount++)
        assert_amount(1, amount, 87, 0.002);
    ck_assert_double_eq_tol(told[1].seconds, 107, 0.01);
    ck_assert_double_eq_tol(told[1].covered_seconds, 87, 0.01);
}
END_TEST

/* The counters come back when the rotation ends. Energy is never lent. */
START_TEST(a_loan_costs_no_time_before_it)
{
    start_with(0);
    fake_agent_job(&a, 1, NULL);
    fake_write(a.fake, "2", "/sys/fs/cgroup/cpuset/slurm/uid_1000/job_2/cpuset.effective_cpus");
    fake_agent_run(&a, 20);

    int loan = fake_agent_borrow(&a, "2");
    ck_assert_int_ge(loan, 0);
    fake_agent_run(&a, 5);
    close(loan);
    lender_attend(agent_lender(a.agent));
    fake_agent_run(&a, 45);
    agent_stop(a.agent);
    assert_amount(2, DP_FLOPS, 30, 0.002);
    assert_amount(2, JOULES, 70, 0.002);
    ck_assert_double_eq_tol(told[2].covered_seconds, 30, 0.01);
}
END_TEST

START_TEST(a_counter_that_stands_still_gives_a_job_no_zero)
{
    start_with(0);
    fake_agent_cpu_counters_energy(&a, false);
    fake_agent_job(&a, 2, "2");
    fake_agent_run(&a, 3);
    agent_stop(a.agent);
    ck_assert(!told[1].knows_energy && !told[2].knows_energy);
    assert_amount(2, DP_FLOPS, 3, 0.002);
}
END_TEST

START_TEST(a_step_of_the_wall_clock_changes_no_duration)
{
    start_with(0);
    fake_agent_job(&a, 2, "2");
    fake_agent_run(&a, 3);
    a.fake->wall_offset_ns -= 3600 * NS_PER_S;
    fake_agent_run(&a, 4);
    fake_agent_job(&a, 2, NULL);
    fake_agent_run(&a, 1);
    assert_did(2, 7);
}
END_TEST

/* Its task began 500 s after the boot, which was 800 s before the agent's start. */
START_TEST(coverage_is_a_share_of_a_life_that_began_before_the_agent)
{
    struct report_request request = { "1", FAKE_JOB_UID };
    struct buffer json = { 0 };
    struct job_report report;

    fake_agent_prepare(&a, "");
    fake_agent_job(&a, 1, "0");
    fake_write(a.fake, "77\n", "/sys/fs/cgroup/cpuset/slurm/uid_%d/job_1/cgroup.procs",
               FAKE_JOB_UID);
    fake_write(a.fake, "77 (a) 1 b) R 1 77 77 0 -1 4194304 0 0 0 0 9 9 0 0 20 0 1 0 50000 8192 2\n",
               "/proc/77/stat");
    fake_write(a.fake, "800.00 3000.00\n", "/proc/uptime");
    ck_assert_int_eq(fake_agent_start(&a), 0);
    fake_agent_run(&a, 100);
    agent_stop(a.agent);
    ck_assert_int_eq(report_store_answer(a.reports, &request, &json, &a.err), 0);
    ck_assert_int_eq(job_report_decode(&report, json.data, json.length, &a.err), 0);
    ck_assert_double_eq_tol(job_report_coverage(&report), 0.25, 1e-3);
    job_report_free(&report);
    buffer_free(&json);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, finish);
    ADD_ROWS(tests, every_task_of_an_array_gets_every_figure, plans);
    ADD_ROWS(tests, a_part_that_misses_a_slice_stays_in_the_totals, plans);
    ADD_ROWS(tests, quick_turns_cost_the_node_no_figure, plans);
    tcase_add_test(tests, a_cut_interrupts_no_neighbour);
    tcase_add_test(tests, a_job_that_moves_gets_each_cpu_for_its_time);
    tcase_add_test(tests, a_shared_cpu_counts_once);
    ADD_ROWS(tests, a_suspended_job_and_the_one_that_preempts_it_each_get_their_own, plans);
    tcase_add_test(tests, an_empty_leftover_is_no_job);
    tcase_add_test(tests, coverage_is_a_share_of_a_life_that_began_before_the_agent);
    tcase_add_test(tests, a_stop_loses_nothing);
    tcase_add_test(tests, a_new_plan_loses_nothing);
    tcase_add_test(tests, a_pause_costs_only_its_own_time);
    tcase_add_test(tests, a_loan_costs_no_time_before_it);
    tcase_add_test(tests, a_counter_that_stands_still_gives_a_job_no_zero);
    tcase_add_test(tests, a_step_of_the_wall_clock_changes_no_duration);
}
