/* The labels of jobs, the counters of accounts, and their stored form. */
#include "test.h"

#include "agent/jobs/ledger.h"
#include "agent/service/state_format.h"

#include <stdio.h>

#define MINUTE_NS (60 * NS_PER_S)

static const struct job_settings settings = { .enabled = true,
                                              .expire_after_ns = 5 * MINUTE_NS,
                                              .account_delay_ns = MINUTE_NS };
static struct ledger ledger;
static struct job job;
static struct job_tracker tracker;

static void start(void)
{
    job = (struct job){ .identity = { "7", 900, JOB_NO_UID, "" }, .is_named = true };
    tracker = (struct job_tracker){ .jobs = &job };
}

static void finish(void)
{
    ledger_clear(&ledger);
}

static struct ledger_job *enter(int64_t seconds)
{
    ledger_tidy(&ledger, &tracker, &settings, seconds * NS_PER_S);
    return ledger_enter(&ledger, &tracker, &job, seconds * NS_PER_S);
}

static struct account_counter *joules_of(const char *account, int64_t now_ns)
{
    return &accounts_use(&ledger.accounts, account, now_ns)->counters[ACCOUNT_JOULES];
}

static size_t count_accounts(void)
{
    size_t count = 0;

    for (const struct account_use *each = ledger.accounts.first; each; each = each->next)
        count++;
    return count;
}

static void store(struct buffer *bytes, int64_t now_ns)
{
    json_t *records = ledger_save(&ledger, &settings, now_ns);

    state_format_encode(records, bytes);
    json_decref(records);
}

static size_t load(const char *bytes, size_t length)
{
    size_t damaged;
    json_t *records = state_format_decode(bytes, length, &damaged);

    ledger_clear(&ledger);
    ledger_restore(&ledger, records, 0);
    json_decref(records);
    return damaged;
}

static void restart(int64_t now_ns)
{
    struct buffer bytes = { 0 };

    store(&bytes, now_ns);
    ck_assert_uint_eq(load(bytes.data, bytes.length), 0);
    buffer_free(&bytes);
}

static void describe(const char *user, const char *account)
{
    job.identity.uid = 1000;
    job.identity.user = user;
    snprintf(job.identity.description.details[JOB_ACCOUNT], JOB_DETAIL_SIZE, "%s", account);
}

START_TEST(labels_wait_for_their_values_and_then_never_change)
{
    ck_assert(!enter(0)->has_user && !enter(20)->has_details);
    describe("alice", "physics");
    ck_assert(enter(21)->has_user && enter(21)->has_details);
    describe("bob", "biology");
    restart(22 * NS_PER_S);
    ck_assert_str_eq(enter(1)->user, "alice");
    ck_assert_str_eq(enter(1)->details[JOB_ACCOUNT], "physics");
}
END_TEST

START_TEST(labels_wait_for_the_controllers_answer)
{
    tracker.interval_seconds = 10;
    describe("alice", "physics");
    ck_assert(!enter(0)->has_details && !enter(1)->has_details);
    if (_i)
        strcpy(job.identity.description.details[JOB_ARRAY], "13_2");
    ck_assert(enter(_i ? 2 : 10)->has_details);
    ck_assert_str_eq(enter(20)->details[JOB_ARRAY], _i ? "13_2" : "");
}
END_TEST

START_TEST(what_comes_too_late_changes_no_label)
{
    enter(0);
    ck_assert(enter(30)->has_user && enter(30)->has_details);
    describe("alice", "physics");
    ck_assert(!*enter(40)->user && !*enter(40)->details[JOB_ACCOUNT]);
}
END_TEST

START_TEST(only_the_same_run_of_a_job_carries_on)
{
    *running_totals_find(&enter(0)->totals, "energy") = 765;
    restart(0);
    job.identity.instance += (uint64_t)_i;
    enter(1);

    double total = *running_totals_find(&enter(2)->totals, "energy");
    ck_assert(_i ? isnan(total) : total == 765);
    ck_assert_ptr_null(ledger.jobs->next);
}
END_TEST

START_TEST(a_job_that_ended_during_restarts_expires)
{
    enter(0);
    tracker.jobs = NULL;
    restart(0);
    restart(4 * MINUTE_NS);
    ck_assert(!ledger_tidy(&ledger, &tracker, &settings, MINUTE_NS - 1) && ledger.jobs);
    ck_assert(ledger_tidy(&ledger, &tracker, &settings, MINUTE_NS) && !ledger.jobs);
}
END_TEST

START_TEST(a_new_counter_shows_zero_for_a_whole_minute_of_one_run)
{
    account_counter_add(joules_of("a", 0), NAN, 0);
    ck_assert_double_nan(account_counter_show(joules_of("a", 0), 0, MINUTE_NS));
    account_counter_add(joules_of("a", 0), 40, 0);
    ck_assert_double_eq(account_counter_show(joules_of("a", 0), MINUTE_NS - 1, MINUTE_NS), 0);
    restart(MINUTE_NS - 1);
    ck_assert_double_eq(account_counter_show(joules_of("a", 0), MINUTE_NS - 1, MINUTE_NS), 0);
    ck_assert_double_eq(account_counter_show(joules_of("a", 0), MINUTE_NS, MINUTE_NS), 40);
    restart(MINUTE_NS);
    ck_assert_double_eq(account_counter_show(joules_of("a", 0), 0, MINUTE_NS), 40);
}
END_TEST

START_TEST(an_account_goes_after_a_day_without_jobs_also_over_a_restart)
{
    joules_of("a", 0);
    restart(ACCOUNT_LASTS_NS - MINUTE_NS);
    ledger_tidy(&ledger, &tracker, &settings, MINUTE_NS - 1);
    ck_assert_uint_eq(count_accounts(), 1);
    ledger_tidy(&ledger, &tracker, &settings, MINUTE_NS);
    ck_assert_uint_eq(count_accounts(), 0);
}
END_TEST

START_TEST(too_many_accounts_lose_nothing_and_make_room)
{
    for (int i = 0; i < MAX_ACCOUNTS + 10; i++) {
        char name[16];

        snprintf(name, sizeof name, "a%d", i);
        account_counter_add(joules_of(name, 0), 1, 0);
    }
    ck_assert_double_eq(joules_of("", 0)->total, 10);
    joules_of("a0", MINUTE_NS);
    ledger_tidy(&ledger, &tracker, &settings, 6 * MINUTE_NS - 1);
    ck_assert_uint_eq(count_accounts(), MAX_ACCOUNTS + 1);
    ledger_tidy(&ledger, &tracker, &settings, 6 * MINUTE_NS);
    ck_assert_uint_eq(count_accounts(), 1);
}
END_TEST

/* A spoilt end of a line joins two records. */
START_TEST(no_damaged_byte_changes_a_total_or_costs_more_than_its_lines)
{
    static const char *const names[] = { "a", "b", "c" };
    struct buffer bytes = { 0 };

    for (size_t i = 0; i < COUNT_OF(names); i++)
        account_counter_add(joules_of(names[i], 0), 1208, 0);
    store(&bytes, 0);
    for (size_t at = strlen("hpmon state 1"); at < bytes.length; at++) {
        size_t lost = bytes.data[at] == '\n' ? 2 : 1;

        bytes.data[at] ^= 1;
        ck_assert_uint_eq(load(bytes.data, bytes.length), 1);
        ck_assert_uint_ge(count_accounts(), COUNT_OF(names) - lost);
        for (const struct account_use *each = ledger.accounts.first; each; each = each->next)
            ck_assert_double_eq(each->counters[ACCOUNT_JOULES].total, 1208);
        bytes.data[at] ^= 1;
    }
    bytes.data[strlen("hpmon state ")] = '2';
    load(bytes.data, bytes.length);
    ck_assert_uint_eq(count_accounts(), 0);
    buffer_free(&bytes);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, start, finish);
    tcase_add_test(tests, labels_wait_for_their_values_and_then_never_change);
    tcase_add_loop_test(tests, labels_wait_for_the_controllers_answer, 0, 2);
    tcase_add_test(tests, what_comes_too_late_changes_no_label);
    tcase_add_loop_test(tests, only_the_same_run_of_a_job_carries_on, 0, 2);
    tcase_add_test(tests, a_job_that_ended_during_restarts_expires);
    tcase_add_test(tests, a_new_counter_shows_zero_for_a_whole_minute_of_one_run);
    tcase_add_test(tests, an_account_goes_after_a_day_without_jobs_also_over_a_restart);
    tcase_add_test(tests, too_many_accounts_lose_nothing_and_make_room);
    tcase_add_test(tests, no_damaged_byte_changes_a_total_or_costs_more_than_its_lines);
}
