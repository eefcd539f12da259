/* Loans on the fake machine. fake_agent_rotate() fails for any value that is present and false. */
#include "fake_agent.h"

#include "agent/control/relay_store.h"
#include "groups/counting/relay_message.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

static struct fake_agent a;
static int (*plain_switch)(const struct system_ops *os, int fd, bool on);
static uint64_t started_cpus; /* on which a core counter was switched on */

static int spying_switch(const struct system_ops *os, int fd, bool on)
{
    const struct fake_event *event = &a.fake->events[fd];

    if (on && event->attr.type == FAKE_CORE)
        started_cpus |= UINT64_C(1) << event->cpu;
    return plain_switch(os, fd, on);
}

static void start(const char *more_yaml)
{
    fake_agent_prepare(&a, more_yaml);
    plain_switch = a.fake->os.perf_switch;
    a.fake->os.perf_switch = spying_switch;
    ck_assert_msg(!fake_agent_start(&a), "%s", a.err.message);
    fake_agent_rotate(&a);
    fake_agent_rotate(&a);
}

/* The rotation in which a loan ends still lacks its CPUs, and the next is whole. */
static void finish(void)
{
    fake_agent_rotate(&a);
    fake_agent_rotate(&a);
    ck_assert(!isnan(a.watts) && !isnan(a.flops));
    ck_assert_int_eq(a.cpus, 4);
    fake_agent_finish(&a);
}

static int borrow(const char *cpus)
{
    int loan = fake_agent_borrow(&a, cpus);

    ck_assert_msg(loan >= 0, "%s", a.err.message);
    return loan;
}

/* Bit c: CPU c has an open event of the type. */
static uint64_t cpus_with(uint32_t type)
{
    uint64_t cpus = 0;

    for (int fd = 0; fd < a.fake->event_limit; fd++)
        if (a.fake->events[fd].open && a.fake->events[fd].attr.type == type)
            cpus |= UINT64_C(1) << a.fake->events[fd].cpu;
    return cpus;
}

static int lent_cpus(void)
{
    return agent_cpu_counters(a.agent)->health[0].cpus[STATE_LENT];
}

START_TEST(a_cpu_comes_back_after_its_last_loan)
{
    start("");

    int first = borrow("0-1"), second = borrow("1-2");
    ck_assert_uint_eq(cpus_with(FAKE_CORE), 0x8);
    fake_agent_rotate(&a);
    ck_assert(a.cpus == 1 && lent_cpus() == 3 && isnan(a.flops) && !isnan(a.watts));
    close(first);
    fake_agent_rotate(&a);
    ck_assert_uint_eq(cpus_with(FAKE_CORE), 0x9);
    close(second);
    finish();
}
END_TEST

START_TEST(what_was_counted_before_a_loan_does_not_stand_for_it)
{
    start("");
    fake_advance(a.fake, agent_deadline(a.agent) - a.fake->now_ns);
    ck_assert_ptr_null(agent_advance(a.agent));
    fake_advance(a.fake, NS_PER_S);
    close(borrow("2"));
    fake_agent_rotate(&a);
    ck_assert(a.cpus == 3 && lent_cpus() == 1);
    finish();
}
END_TEST

static const struct {
    const char *cpus;
    uint64_t others;
} extents[] = { { "0-1", 0xc }, { "0-3", 0 } };

START_TEST(nothing_runs_on_a_lent_cpu_whatever_happens)
{
    start("");

    int loan = borrow(extents[_i].cpus);
    started_cpus = 0;
    ck_assert_int_eq(fake_agent_reload(&a, "pack: false\n"), 0);
    fake_agent_rotate(&a);
    agent_pause(a.agent, 0);
    ck_assert_int_eq(fake_agent_reload(&a, ""), 0);
    agent_resume(a.agent);
    for (int online = 0; online < 2; online++) {
        fake_agent_hotplug(&a, online);
        fake_agent_rotate(&a);
    }
    fake_agent_rotate(&a);
    ck_assert_uint_eq(started_cpus, extents[_i].others);
    ck_assert_uint_eq(cpus_with(FAKE_CORE), extents[_i].others);
    ck_assert_int_eq(lent_cpus(), 4 - __builtin_popcountll(extents[_i].others));
    close(loan);
    finish();
}
END_TEST

/* Beside a watchdog, a group opens that can never run. Only a trial run shows that. */
START_TEST(a_plan_without_trials_is_made_again)
{
    start("");

    int loan = borrow("0-3");
    for (int cpu = 0; cpu < 4; cpu++)
        a.fake->cpus[cpu].held = 1;
    ck_assert_int_eq(fake_agent_reload(&a, ""), 0);
    fake_agent_rotate(&a);
    close(loan);
    fake_agent_rotate(&a);
    fake_agent_rotate(&a);
    ck_assert(!isnan(a.flops));
    finish();
}
END_TEST

START_TEST(a_loan_expires_and_an_open_does_not_renew_it)
{
    start("lending: {max_duration: 150s}\n");

    struct loans *loans = &agent_lender(a.agent)->loans;
    int loan = borrow("3");
    for (int i = 0; i < 3; i++) {
        ck_assert_uint_eq(cpus_with(FAKE_CORE), 0x7);
        fake_agent_rotate(&a);
    }
    loans_notice(loans, 4321);
    agent_honour_loans(a.agent);
    ck_assert_uint_eq(cpus_with(FAKE_CORE), 0xf);
    ck_assert(loans->granted == 1 && loans->expired == 1);
    close(loan);
    finish();
}
END_TEST

#define STATUS(name) "Name:\t" name "\nUid:\t5\t1000\t5\t5\nVmSize:\t8 kB\n"

static const struct {
    const char *yaml, *status, *cgroups;
    uint64_t kept;
} openers[] = {
    { "", STATUS("perf"), "0::/job/step/task\n", 0xd },
    { "", STATUS("perf"), "5:cpu:/\n4:cpuset:/slurm/job_1\n0::/job\n", 0x3 },
    { "", STATUS("perf"), "4:cpuset:/\n0::/job\n", 0 },
    { "", STATUS("perf"), "0::/user.slice\n", 0 },
    { "", STATUS("perf"), "4:cpuset:/gone\n", 0xf },
    { "", STATUS("perf"), "0::/../outside\n", 0xf },
    { "", "Name:\tkworker/0:1\nUid:\t0\t0\t0\t0\n", "0::/\n", 0xf },
    { "", NULL, NULL, 0xf },
    { "lending: {automatic: false}\n", STATUS("perf"), "0::/job\n", 0xf },
    { "lending: {exempt_uids: [1000]}\n", STATUS("perf"), "0::/job\n", 0xf },
    { "lending: {exempt_uids: [5]}\n", STATUS("perf"), "0::/job\n", 0xd },
    { "lending: {exempt_programs: [cc-metric-collector]}\n", STATUS("cc-metric-colle"), "0::/job\n",
      0xf },
    { "lending: {exempt_programs: [perfd]}\n", STATUS("perf"), "0::/job\n", 0xd },
};

START_TEST(an_opener_gets_its_cpuset_unless_exempt)
{
    start(openers[_i].yaml);
    fake_write(a.fake, "1", "/sys/fs/cgroup/job/cpuset.cpus.effective");
    fake_write(a.fake, "2-3", "/sys/fs/cgroup/cpuset/slurm/job_1/cpuset.effective_cpus");
    fake_write(a.fake, openers[_i].status, "/proc/%d/status", getpid());
    fake_write(a.fake, openers[_i].cgroups, "/proc/%d/cgroup", getpid());
    fake_write(a.fake, "9 (perf) R 1 9 9 0 -1 4194304 0\n", "/proc/%d/stat", getpid());
    loans_notice(&agent_lender(a.agent)->loans, getpid());
    agent_honour_loans(a.agent);
    fake_agent_rotate(&a);
    ck_assert_uint_eq(cpus_with(FAKE_CORE), openers[_i].kept);
    fake_agent_finish(&a);
}
END_TEST

START_TEST(a_process_id_that_has_passed_to_another_user_gets_nothing)
{
    start("");
    fake_write(a.fake, "Name:\tjob\nUid:\t7\t7\t7\t7\nVmSize:\t8 kB\n", "/proc/4321/status");
    ck_assert_int_eq(fake_agent_borrow(&a, "0"), -EPERM);
    ck_assert_uint_eq(cpus_with(FAKE_CORE), 0xf);
    finish();
}
END_TEST

/* From the start of its exit, version 1 shows a process in the root cgroup. */
START_TEST(an_exiting_process_is_not_lent_the_node)
{
    start("");
    fake_write(a.fake, "4:cpuset:/\n", "/proc/4321/cgroup");
    fake_write(a.fake, "4321 (a) R 1 1 1 0 0 0) R 1 9 9 0 -1 4194308 0\n", "/proc/4321/stat");
    ck_assert_int_eq(fake_agent_borrow(&a, NULL), -ESRCH);
    ck_assert_uint_eq(cpus_with(FAKE_CORE), 0xf);
    finish();
}
END_TEST

START_TEST(one_user_cannot_fill_the_book)
{
    int loans[MAX_LOANS_PER_USER];

    raise_descriptor_limit();
    start("");
    for (size_t i = 0; i < COUNT_OF(loans); i++)
        loans[i] = borrow("0");
    ck_assert_int_eq(fake_agent_borrow(&a, "0"), -EUSERS);
    close(loans[0]);
    fake_advance(a.fake, NS_PER_S);
    loans[0] = borrow("0");
    for (size_t i = 0; i < COUNT_OF(loans); i++)
        close(loans[i]);
    finish();
}
END_TEST

#define JOB_CPUS(uid, id) "/sys/fs/cgroup/cpuset/slurm/uid_" uid "/job_" id "/cpuset.effective_cpus"
#define NAMELESS_JOB "/sys/fs/cgroup/system.slice/slurmstepd.scope/job_1/"

static const struct {
    const char *path, *cpus; /* of a job that no rotation has seen yet */
    const char *uids;        /* of a profiler that nothing confines: real, and effective */
    uint64_t kept;
} neighbours[] = {
    { JOB_CPUS("2000", "1"), "2-3", "1000\t1000", 0xc },
    { JOB_CPUS("2000", "1"), "0-3", "1000\t1000", 0xf },
    { JOB_CPUS("2000", "1"), "junk", "1000\t1000", 0xf },
    { JOB_CPUS("1000", "1"), "2-3", "1000\t1000", 0 },
    { JOB_CPUS("0", "1"), "2-3", "1000\t1000", 0xc },
    { JOB_CPUS("2000", "1"), "2-3", "0\t0", 0 },
    { JOB_CPUS("2000", "1"), "2-3", "1000\t0", 0xc },
    { NAMELESS_JOB "cpuset.cpus.effective", "1", "1000\t1000", 0x2 },
    { NAMELESS_JOB "cgroup.procs", "", "1000\t1000", 0xf },
};

START_TEST(only_root_is_lent_the_cpus_of_another_users_job)
{
    char status[64];

    start("");
    snprintf(status, sizeof status, "Name:\tperf\nUid:\t%s\nVmSize:\t8 kB\n", neighbours[_i].uids);
    fake_write(a.fake, neighbours[_i].cpus, "%s", neighbours[_i].path);
    fake_write(a.fake, status, "/proc/%d/status", getpid());
    fake_write(a.fake, "0::/\n", "/proc/%d/cgroup", getpid());
    fake_write(a.fake, "9 (perf) R 1 9 9 0 -1 4194304 0\n", "/proc/%d/stat", getpid());
    loans_notice(&agent_lender(a.agent)->loans, getpid());
    agent_honour_loans(a.agent);
    ck_assert_uint_eq(cpus_with(FAKE_CORE), neighbours[_i].kept);
    fake_agent_rotate(&a);
    ck_assert_uint_eq(cpus_with(FAKE_CORE), neighbours[_i].kept);
    fake_agent_finish(&a);
}
END_TEST

#define POD "/kubepods.slice/kubepods-pod0a_1b.slice"

static const struct {
    const char *folder, *cpus; /* of a pod's one container */
    const char *cgroups;       /* of the profiler */
    uint64_t kept;
} pods[] = {
    { POD, "0-3", "0::/\n", 0 },
    { POD, "2-3", "0::/\n", 0xc },
    { POD, "2-3", "0::" POD "/main.scope\n", 0x3 },
    { "/kubepods/burstable/pod0a-1b", "2-3", "0::/\n", 0 },
};

START_TEST(a_pinned_pods_cpus_are_lent_only_to_its_own_processes)
{
    start("");
    fake_write(a.fake, "0-3", "/sys/fs/cgroup%s/cpuset.cpus.effective", pods[_i].folder);
    fake_write(a.fake, pods[_i].cpus, "/sys/fs/cgroup%s/main.scope/cpuset.cpus.effective",
               pods[_i].folder);
    fake_write(a.fake, STATUS("perf"), "/proc/%d/status", getpid());
    fake_write(a.fake, pods[_i].cgroups, "/proc/%d/cgroup", getpid());
    fake_write(a.fake, "9 (perf) R 1 9 9 0 -1 4194304 0\n", "/proc/%d/stat", getpid());
    loans_notice(&agent_lender(a.agent)->loans, getpid());
    agent_honour_loans(a.agent);
    ck_assert_uint_eq(cpus_with(FAKE_CORE), pods[_i].kept);
    fake_agent_finish(&a);
}
END_TEST

START_TEST(a_job_that_starts_on_lent_cpus_has_them_until_it_ends)
{
    start("");

    int loan = borrow("0-3");
    fake_agent_job(&a, 1, "2-3");
    fake_agent_rotate(&a);
    fake_agent_rotate(&a);
    ck_assert(a.cpus == 2 && cpus_with(FAKE_CORE) == 0xc);
    fake_agent_job(&a, 1, NULL);
    fake_agent_rotate(&a);
    ck_assert_uint_eq(cpus_with(FAKE_CORE), 0);
    close(loan);
    finish();
}
END_TEST

START_TEST(a_job_can_borrow_what_another_has_just_left)
{
    start("");
    fake_agent_job(&a, 1, "0-1");
    fake_agent_rotate(&a);
    ck_assert_int_eq(fake_agent_borrow(&a, "0-1"), -EBUSY);
    fake_agent_job(&a, 1, NULL);
    fake_write(a.fake, "0-1", JOB_CPUS("1000", "2"));

    int loan = borrow("0-1");
    ck_assert_uint_eq(cpus_with(FAKE_CORE), 0xc);
    close(loan);
    finish();
}
END_TEST

/* An earlier scan does not stand in for one that is late: a job may have started since. */
START_TEST(nothing_is_lent_while_the_cgroups_hang)
{
    start("");

    struct job_owners *owners = &agent_lender(a.agent)->loans.owners;
    struct cpuset cpus = { { 0xf } };
    a.fake->workers_starve = true;
    ck_assert_int_eq(fake_agent_borrow(&a, "0-1"), -ETIMEDOUT);
    job_owners_refresh(owners, 1000);
    ck_assert_int_eq(job_owners_withhold(owners, 1000, "", &cpus, &a.err), -ETIMEDOUT);
    ck_assert(!cpuset_count(&cpus) && cpus_with(FAKE_CORE) == 0xf);
    a.fake->workers_starve = false;
    fake_agent_rotate(&a);
    close(borrow("0-1"));
    finish();
}
END_TEST

/* The nanoseconds of energy that the user is told of, or -errno. */
static int64_t relayed_to(uid_t uid)
{
    struct relay_message message = { 0 };
    struct buffer body = { 0 };
    int64_t result = relay_store_answer(agent_relay(a.agent), uid, &body, &a.err);

    if (!result) {
        ck_assert_int_eq(relay_read(&message, body.data, body.length, &a.err), 0);

        const struct relay_count *energy = map_get(&message.counts, "power/2,0,0/0");
        ck_assert(energy->counted_ns || !energy->count);
        result = energy->counted_ns;
    }
    arena_free(&message.arena);
    buffer_free(&body);
    return result;
}

/* A window has two rotations here, so a job may begin in its first or its second. */
START_TEST(no_window_with_another_users_job_is_relayed)
{
    start("");
    for (int i = 0; i <= _i; i++)
        fake_agent_rotate(&a);
    ck_assert_int_gt(relayed_to(1000), 0);
    fake_agent_job(&a, 1, "0");
    fake_agent_rotate(&a);
    ck_assert_int_eq(relayed_to(1000), -EPERM);
    fake_agent_job(&a, 1, NULL);
    fake_agent_rotate(&a);
    ck_assert_int_eq(relayed_to(1000), 0);
    ck_assert(relayed_to(FAKE_JOB_UID) > 0 && relayed_to(0) > 0);
    for (int i = 0; i < 3; i++)
        fake_agent_rotate(&a);
    ck_assert_int_gt(relayed_to(1000), 0);
    finish();
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_ROWS(tests, only_root_is_lent_the_cpus_of_another_users_job, neighbours);
    ADD_ROWS(tests, a_pinned_pods_cpus_are_lent_only_to_its_own_processes, pods);
    tcase_add_test(tests, a_job_that_starts_on_lent_cpus_has_them_until_it_ends);
    tcase_add_test(tests, a_job_can_borrow_what_another_has_just_left);
    tcase_add_test(tests, nothing_is_lent_while_the_cgroups_hang);
    tcase_add_loop_test(tests, no_window_with_another_users_job_is_relayed, 0, 2);
    tcase_add_test(tests, a_cpu_comes_back_after_its_last_loan);
    tcase_add_test(tests, what_was_counted_before_a_loan_does_not_stand_for_it);
    ADD_ROWS(tests, nothing_runs_on_a_lent_cpu_whatever_happens, extents);
    tcase_add_test(tests, a_plan_without_trials_is_made_again);
    tcase_add_test(tests, a_loan_expires_and_an_open_does_not_renew_it);
    ADD_ROWS(tests, an_opener_gets_its_cpuset_unless_exempt, openers);
    tcase_add_test(tests, a_process_id_that_has_passed_to_another_user_gets_nothing);
    tcase_add_test(tests, an_exiting_process_is_not_lent_the_node);
    tcase_add_test(tests, one_user_cannot_fill_the_book);
}
