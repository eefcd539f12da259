/* Jobs that start, move and end inside a rotation, as the observer and the exporters see them. */
#include "fake_agent.h"

#include "agent/jobs/user_names.h"
#include "collectors/cgroup/job_cgroups.h"
#include "exporters/format/line_protocol.h"

#include <sched.h>
#include <stdlib.h>

static struct fake_agent a;

static struct told {
    int rotations, ends;
    double flops, coverage;
    struct job_value watts;
    uid_t uid;
} told[4]; /* by id */

static struct told *told_of(const struct job_identity *job)
{
    return &told[strtol(job->id, NULL, 10)];
}

static void rotated(void *context, const struct job_rotation *rotation)
{
    struct told *own = told_of(rotation->job);

    (void)context;
    own->rotations++;
    own->flops = job_rotation_value(rotation, "dp_flops_per_second").value;
    own->watts = job_rotation_value(rotation, "package_power_watts");
    own->coverage = rotation->coverage;
    own->uid = rotation->job->uid;
}

static void ended(void *context, const struct job_identity *job, int64_t wall_ns)
{
    (void)context;
    ck_assert_int_gt(wall_ns, job->first_seen_ns);
    told_of(job)->ends++;
}

/* Job 1 has the first socket, of CPUs 0 and 1. */
static void start(void)
{
    memset(told, 0, sizeof told);
    fake_agent_prepare(&a, "");
    fake_agent_job(&a, 1, "0-1");
    ck_assert_msg(!fake_agent_start(&a), "%s", a.err.message);
    agent_observe_jobs(a.agent, (struct job_observer){ rotated, ended });
    fake_agent_rotate(&a);
}

static void finish(void)
{
    fake_agent_finish(&a);
}

static void assert_has_cpus(int id, double cpus)
{
    if (cpus == 0) {
        ck_assert(isnan(told[id].flops) && isnan(told[id].watts.value) && told[id].coverage == 0);
        return;
    }
    ck_assert_double_eq_tol(told[id].flops, cpus * TRUE_FLOPS_PER_CPU, 1e4);
    ck_assert_double_eq_tol(told[id].watts.value, cpus * TRUE_WATTS / 4, 1e-3);
    ck_assert_int_eq(told[id].watts.is_estimate, cpus < 2);
}

START_TEST(a_job_has_numbers_from_its_first_rotation_and_series_beyond_its_last)
{
    fake_agent_job(&a, 2, "2");
    fake_agent_rotate(&a);
    assert_has_cpus(1, 2);
    assert_has_cpus(2, 1);
    ck_assert_uint_eq(told[2].uid, FAKE_JOB_UID);

    fake_agent_job(&a, 2, NULL);
    fake_agent_job(&a, 3, "2");
    fake_agent_rotate(&a);
    assert_has_cpus(3, 1);
    ck_assert_double_eq_tol(a.job_watts, TRUE_WATTS * 3 / 4, 1e-3);
    for (int minute = 1; minute < 5; minute++) {
        ck_assert_int_eq(a.jobs, 3);
        fake_agent_rotate(&a);
    }
    ck_assert_int_eq(a.jobs, 2);
    ck_assert(told[2].rotations == 2 && told[2].ends == 1 && !told[1].ends);
}
END_TEST

START_TEST(a_job_that_is_being_torn_down_takes_nothing_from_its_neighbour)
{
    fake_agent_job(&a, 2, "2-3");
    fake_agent_rotate(&a);
    fake_write(a.fake, "", "/sys/fs/cgroup/cpuset/slurm/uid_%d/job_2/tasks", FAKE_JOB_UID);
    fake_agent_job(&a, 2, NULL);
    fake_agent_rotate(&a);
    assert_has_cpus(1, 2);
}
END_TEST

START_TEST(a_job_that_cannot_be_read_costs_only_itself)
{
    fake_agent_job(&a, 2, "1-2");
    fake_agent_job(&a, 3, "not a list");
    fake_agent_rotate(&a);
    fake_agent_job(&a, 2, "not a list");
    fake_agent_rotate(&a);
    assert_has_cpus(1, 1.5); /* the CPU that job 2 was last seen with stays shared */
    assert_has_cpus(2, 0);
    assert_has_cpus(3, 0);
    fake_agent_job(&a, 2, "2-3");
    fake_agent_rotate(&a);
    fake_agent_rotate(&a);
    assert_has_cpus(1, 2);
    assert_has_cpus(2, 2);
    ck_assert_int_eq(told[2].ends, 0);
}
END_TEST

START_TEST(a_late_scan_ends_no_job_and_credits_none)
{
    a.fake->workers_starve = true;
    fake_agent_rotate(&a);
    assert_has_cpus(1, 0);
    a.fake->workers_starve = false;
    fake_agent_rotate(&a);
    assert_has_cpus(1, 0);
    fake_agent_rotate(&a);
    assert_has_cpus(1, 2);
    ck_assert_int_eq(told[1].ends, 0);
}
END_TEST

START_TEST(a_paused_agent_knows_nothing_of_a_job)
{
    agent_pause(a.agent, 0);
    fake_agent_rotate(&a);
    assert_has_cpus(1, 0);
}
END_TEST

static struct snapshot *next_snapshot(void)
{
    struct snapshot *snapshot = NULL;

    while (!snapshot) {
        a.fake->os.wait(&a.fake->os, agent_deadline(a.agent), -1);
        snapshot = agent_advance(a.agent);
    }
    return snapshot;
}

START_TEST(a_held_snapshot_keeps_its_jobs_and_pushes_them_with_its_own_time)
{
    struct snapshot *held = next_snapshot();
    struct buffer before = { 0 }, after = { 0 };
    size_t lines = 0;

    ck_assert_int_eq(line_protocol_render(held, false, &before), 0);
    for (int i = 0; i < 12; i++) {
        fake_agent_job(&a, 1, i < 4 ? "0-1" : NULL);
        snapshot_release(next_snapshot());
    }
    ck_assert_int_eq(line_protocol_render(held, false, &after), 0);
    ck_assert(!strcmp(before.data, after.data));
    ck_assert(strstr(after.data, "\nhpmon_job,hostname=") && strstr(after.data, " running=1,") &&
              strstr(after.data, ",job.id=\"1\" "));
    for (const char *end = after.data; (end = strchr(end, '\n')); end++, lines++)
        ck_assert_int_eq(strtoll(end - strlen(" 1700000000000000000"), NULL, 10), held->wall_ns);
    ck_assert_uint_eq(line_protocol_count(held), lines);
    buffer_free(&before);
    buffer_free(&after);
    snapshot_release(held);
}
END_TEST

static const char *await_name(struct user_names *names, uid_t uid, int64_t now_ns)
{
    const char *name;

    while (!(name = user_names_get(names, uid, now_ns)))
        sched_yield();
    return name;
}

START_TEST(a_name_is_looked_up_aside_and_kept_for_an_hour)
{
    struct user_names *names = user_names_new();

    ck_assert_ptr_null(user_names_get(names, 0, 0));
    ck_assert_str_eq(await_name(names, 0, 0), "root");
    ck_assert_pstr_eq(user_names_get(names, 0, 3599 * NS_PER_S), "root");
    ck_assert_ptr_null(user_names_get(names, 0, 3600 * NS_PER_S));
    for (uid_t uid = FAKE_JOB_UID; uid < FAKE_JOB_UID + 2 * MAX_JOBS; uid++)
        ck_assert_ptr_null(user_names_get(names, uid, 3601 * NS_PER_S));
    ck_assert_str_eq(await_name(names, 0, 3602 * NS_PER_S), "root");
    user_names_free(names);
}
END_TEST

/* Were root asked for again, the answer would not be ready at once. */
START_TEST(the_users_of_a_full_node_do_not_push_each_other_out)
{
    struct user_names *names = user_names_new();

    await_name(names, 0, 0);
    for (uid_t uid = FAKE_JOB_UID; uid < FAKE_JOB_UID + MAX_JOBS - 1; uid++)
        user_names_get(names, uid, NS_PER_S);
    ck_assert_pstr_eq(user_names_get(names, 0, 2 * NS_PER_S), "root");
    user_names_free(names);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, start, finish);
    tcase_add_test(tests, a_job_has_numbers_from_its_first_rotation_and_series_beyond_its_last);
    tcase_add_test(tests, a_job_that_is_being_torn_down_takes_nothing_from_its_neighbour);
    tcase_add_test(tests, a_job_that_cannot_be_read_costs_only_itself);
    tcase_add_test(tests, a_late_scan_ends_no_job_and_credits_none);
    tcase_add_test(tests, a_paused_agent_knows_nothing_of_a_job);
    tcase_add_test(tests, a_held_snapshot_keeps_its_jobs_and_pushes_them_with_its_own_time);
    tcase_add_test(tests, a_name_is_looked_up_aside_and_kept_for_an_hour);
    tcase_add_test(tests, the_users_of_a_full_node_do_not_push_each_other_out);
}
