/* The store of job reports, on a real folder and with its writer's thread. */
#include "fake_machines.h"
#include "test.h"

#include "agent/reports/report_json.h"
#include "agent/reports/report_store.h"
#include "agent/service/folder_owner.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum { OWNER = 1000, OTHER = 1001 };

static char folder[32];
static struct config config;
static struct fake_os *fake;
static struct report_store *store;
static struct job_report report;
static struct error err;
static int64_t now_ns;

static void restart(const char *boot_id)
{
    report_store_close(store);
    fake_write(fake, boot_id, "/proc/sys/kernel/random/boot_id");
    ck_assert_int_eq(report_store_open(&fake->os, &config, &store, &err), 0);
}

static size_t count_files(bool removing)
{
    char pattern[64];
    glob_t found = { 0 };

    snprintf(pattern, sizeof pattern, "%s/*", folder);
    glob(pattern, 0, NULL, &found);

    size_t count = found.gl_pathc;
    for (size_t i = 0; removing && i < count; i++)
        unlink(found.gl_pathv[i]);
    globfree(&found);
    return count;
}

static void set_up(void)
{
    ck_assert(mkdtemp(strcpy(folder, "/tmp/hpmon.XXXXXX")));
    fake = fake_intel(7);
    config_init(&config);
    config.reports.dir = folder;
    restart("first");
}

static void tear_down(void)
{
    report_store_close(store);
    store = NULL;
    job_report_free(&report);
    fake_free(fake);
    count_files(true);
    ck_assert_int_eq(rmdir(folder), 0);
}

/* Ten seconds at 100 W. */
static void rotate(const struct job_identity *job)
{
    const struct job_value watts = { "package_power_watts", 100 };
    const struct job_cpu cpu = { 0, 0, 0, 1, 1e9, 1e9 };

    now_ns += 10 * NS_PER_S;
    report_store_observer(store).rotated(
        store, &(struct job_rotation){ job, &(struct cpuset){ { 1 } }, now_ns, 10, 1, &watts, 1,
                                       &cpu, 1 });
}

static void run_job(const char *id, uid_t uid, int rotations)
{
    const struct job_identity job = { id, (uint64_t)now_ns, uid, "", now_ns };

    while (rotations--)
        rotate(&job);
    report_store_observer(store).ended(store, &job, now_ns);
}

/* NaN if the user gets no report. */
static double joules(const char *id, uid_t uid)
{
    struct buffer json = { 0 };

    job_report_free(&report);
    if (report_store_answer(store, id, uid, &json, &err))
        return NAN;
    ck_assert_int_eq(job_report_decode(&report, json.data, json.length, &err), 0);
    buffer_free(&json);
    return report.tallies[FIGURE_PACKAGE_POWER].total;
}

START_TEST(a_user_gets_only_their_own)
{
    ck_assert_double_nan(joules("1", OTHER));

    const struct error unknown = err;
    run_job("1", OWNER, 1);
    run_job("2", JOB_NO_UID, 1);
    for (int round = 0; round < 2; round++) {
        ck_assert_double_eq(joules("1", OWNER), 1000);
        ck_assert_double_eq(joules("2", 0), 1000);
        ck_assert_double_nan(joules("2", OWNER));
        ck_assert_double_nan(joules("2", JOB_NO_UID));
        ck_assert_double_nan(joules("1", OTHER));
        ck_assert_str_eq(err.message, unknown.message);
        restart("first");
    }
}
END_TEST

START_TEST(a_reused_id_is_another_report)
{
    run_job("1", OWNER, 1);
    run_job("1", OWNER, 2);
    run_job("1", OTHER, 3);
    restart("first");
    ck_assert_double_eq(joules("1", OWNER), 2000);
    ck_assert_double_eq(joules("1", OTHER), 3000);
    ck_assert_double_eq(joules("1", 0), 3000);
    ck_assert_uint_eq(count_files(false), 3);
}
END_TEST

START_TEST(pbs_may_leave_out_the_server)
{
    run_job("12.head", OWNER, 1);
    run_job("13", OWNER, 2);
    run_job("14.1", OWNER, 3);
    ck_assert_double_eq(joules("12", OWNER), 1000);
    ck_assert_double_eq(joules("13.head", OWNER), 2000);
    ck_assert_double_nan(joules("1", OWNER));
    ck_assert_double_nan(joules("14", OWNER));
}
END_TEST

START_TEST(a_job_goes_on_after_a_restart_but_not_a_reboot)
{
    struct job_identity job = { "1", 5, OWNER, "", now_ns };

    rotate(&job);
    rotate(&job);
    restart("first");
    ck_assert_double_eq(joules("1", OWNER), 2000);
    ck_assert_int_eq(report.state, JOB_INTERRUPTED);
    job.first_seen_ns = now_ns += 10 * NS_PER_S;
    rotate(&job);
    ck_assert_double_eq(joules("1", OWNER), 3000);
    ck_assert_int_eq(report.state, JOB_RUNNING);
    ck_assert_double_eq(job_report_coverage(&report), 0.75);
    restart("other");
    rotate(&job);
    ck_assert_double_eq(joules("1", OWNER), 1000);
}
END_TEST

START_TEST(keeps_the_latest_and_all_that_run)
{
    config.reports.keep = 3;
    config.reports.dir = _i ? folder : "";
    restart("first");
    rotate(&(struct job_identity){ "long", 1, OWNER, "" });
    for (int i = 1; i <= 200; i++) {
        char id[16];

        snprintf(id, sizeof id, "%d", i);
        run_job(id, OWNER, 1);
    }
    ck_assert_double_eq(joules("long", OWNER), 1000);
    ck_assert_double_eq(joules("198", OWNER), 1000);
    ck_assert_double_nan(joules("197", OWNER));
    restart("first");
    ck_assert_uint_eq(count_files(false), _i ? 4 : 0);
    if (!_i)
        return;
    run_job("201", OWNER, 1);
    ck_assert_double_eq(joules("199", OWNER), 1000);
    ck_assert_double_nan(joules("198", OWNER));
}
END_TEST

START_TEST(a_full_disk_spoils_no_file)
{
    struct job_identity job = { "1", 5, OWNER, "" };
    struct rlimit limit;

    rotate(&job);
    restart("first");
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 100, limit.rlim_max });
    rotate(&job);

    /* No assertion until the limit is back: Check writes each to a file. */
    report_store_close(store);
    store = NULL;
    setrlimit(RLIMIT_FSIZE, &limit);
    restart("first");
    ck_assert_double_eq(joules("1", OWNER), 1000);
}
END_TEST

START_TEST(leaves_alone_what_it_cannot_read)
{
    char path[64];

    snprintf(path, sizeof path, "%s/job-9.json", folder);
    fclose(fopen(path, "w"));
    config.reports.keep = 1;
    restart("first");
    run_job("1", OWNER, 1);
    run_job("2", OWNER, 1);
    restart("first");
    ck_assert_double_eq(joules("2", OWNER), 1000);
    ck_assert_int_eq(access(path, F_OK), 0);
}
END_TEST

START_TEST(a_second_agent_stays_in_memory)
{
    struct report_store *first = store;

    store = NULL;
    restart("first");
    run_job("1", OWNER, 1);
    ck_assert_double_eq(joules("1", OWNER), 1000);
    report_store_close(first);
    restart("first");
    ck_assert_uint_eq(count_files(false), 0);
}
END_TEST

/* Whoever opens a FIFO to read it waits for a writer, as if the disk hung. */
START_TEST(a_job_that_goes_on_while_the_disk_hangs_has_one_whole_report)
{
    struct job_identity job = { "1", 5, OWNER, "", now_ns };
    char fifo[64];

    rotate(&job);
    rotate(&job);
    snprintf(fifo, sizeof fifo, "%s/job-0.json", folder);
    ck_assert_int_eq(mkfifo(fifo, 0600), 0);
    restart("first");
    job.first_seen_ns = now_ns;
    rotate(&job);
    ck_assert_double_eq(joules("1", OWNER), 1000);

    int writer = open(fifo, O_WRONLY);
    unlink(fifo);
    close(writer);
    restart("first");
    ck_assert_double_eq(joules("1", OWNER), 3000);
    ck_assert_double_eq(job_report_seconds(&report), 30);
    ck_assert_double_eq(job_report_coverage(&report), 1);
    ck_assert_double_eq(report.own_cpus[0].sums[CPU_FLOPS].total, 30e9);
    ck_assert_uint_eq(count_files(false), 1);
}
END_TEST

static int gate[2];

static bool hang_until_the_gate_closes(const char *name)
{
    close(gate[1]);
    return read(gate[0], &(char){ 0 }, 1) && name;
}

START_TEST(handing_over_a_folder_that_hangs_is_given_up)
{
    report_store_close(store);
    store = NULL;
    ck_assert_int_eq(pipe(gate), 0);
    ck_assert_int_eq(folder_hand_over(folder, hang_until_the_gate_closes, geteuid(), getegid(),
                                      50 * NS_PER_MS, &err),
                     -ETIMEDOUT);
    close(gate[0]);
    close(gate[1]);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_set_timeout(tests, 120);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_user_gets_only_their_own);
    tcase_add_test(tests, a_reused_id_is_another_report);
    tcase_add_test(tests, pbs_may_leave_out_the_server);
    tcase_add_test(tests, a_job_goes_on_after_a_restart_but_not_a_reboot);
    tcase_add_loop_test(tests, keeps_the_latest_and_all_that_run, 0, 2);
    tcase_add_test(tests, a_full_disk_spoils_no_file);
    tcase_add_test(tests, leaves_alone_what_it_cannot_read);
    tcase_add_test(tests, a_job_that_goes_on_while_the_disk_hangs_has_one_whole_report);
    tcase_add_test(tests, handing_over_a_folder_that_hangs_is_given_up);
    tcase_add_test(tests, a_second_agent_stays_in_memory);
}
