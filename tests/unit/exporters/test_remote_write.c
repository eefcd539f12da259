/* The samples and stale markers of remote write, and what its replies mean. */
#include "remote_write_reader.h"

#include "exporters/format/remote_write.h"
#include "exporters/push/format.h"

#include <math.h>
#include <stdio.h>

#define TARGET "hostname=n1 instance=n1 job=hpmon "
#define PRESENCE "__name__=hpmon_remote_write_info " TARGET
#define LOAD "__name__=hpmon_node_load " TARGET
#define JOB(id) "__name__=hpmon_job_cores " TARGET "job_id=" id " "

static struct remote_write_stream stream;
static struct buffer out, text;

static void tear_down(void)
{
    remote_write_free(&stream);
    buffer_free(&out);
    buffer_free(&text);
    stream = (struct remote_write_stream){ 0 };
}

/* Takes over the layout. */
static struct snapshot *filled(struct layout *layout, double value)
{
    struct snapshot *snapshot = snapshot_new(layout);

    for (size_t i = 0; i < layout->series.count; i++)
        snapshot->values[i] = value;
    layout_release(layout);
    return snapshot;
}

/* Takes over the snapshot. */
static const char *render(struct snapshot *snapshot, int64_t time_ms)
{
    snapshot->wall_ns = time_ms * NS_PER_MS;
    snprintf(snapshot->hostname, sizeof snapshot->hostname, "n1");
    buffer_truncate(&out, 0);
    remote_write_render(&stream, snapshot, &out);
    snapshot_release(snapshot);
    return describe_request(&out, &text);
}

/* Each character of `jobs` is a job's id. */
static const char *rotate(int64_t time_ms, double load, const char *jobs)
{
    struct layout *node = layout_new(NULL, 0), *of_jobs = layout_new(NULL, 0);

    layout_add(node, &(struct family){ "node", "load", "" }, NULL, 0);
    for (; *jobs; jobs++)
        layout_add(of_jobs, &(struct family){ "job", "cores", "" },
                   &(struct label){ "job_id", (char[]){ *jobs, 0 } }, 1);

    struct snapshot *snapshot = filled(node, load), *part = filled(of_jobs, 4);
    snapshot_attach(snapshot, part);
    snapshot_release(part);
    return render(snapshot, time_ms);
}

START_TEST(labels_are_sorted_and_none_is_empty)
{
    const struct label site[] = { { "zone", "z" }, { "cluster", "c" }, { "island", "i" } };
    const struct label own[] = { { "user", "" }, { "job_id", "7" } };
    struct layout *layout = layout_new(site, COUNT_OF(site));

    layout_add(layout, &(struct family){ "job", "cores", "" }, own, COUNT_OF(own));
    ck_assert_str_eq(render(filled(layout, -1.5), 1767225600123),
                     "__name__=hpmon_remote_write_info cluster=c hostname=n1 instance=n1 island=i "
                     "job=hpmon zone=z 1 @1767225600123\n"
                     "__name__=hpmon_job_cores cluster=c hostname=n1 instance=n1 island=i "
                     "job=hpmon job_id=7 zone=z -1.5 @1767225600123\n");
}
END_TEST

START_TEST(a_series_that_ends_gets_one_stale_marker)
{
    rotate(100, 2, "78");
    ck_assert_str_eq(rotate(200, 3, "98"), PRESENCE
                     "1 @200\n" LOAD
                     "3 @200\n" JOB("9") "4 @200\n" JOB("8") "4 @200\n" JOB("7") "stale @200\n");
    ck_assert_str_eq(rotate(300, 3, "9"), PRESENCE
                     "1 @300\n" LOAD "3 @300\n" JOB("9") "4 @300\n" JOB("8") "stale @300\n");
    ck_assert_ptr_null(strstr(rotate(400, 3, "19"), "stale"));
}
END_TEST

START_TEST(a_value_that_becomes_unknown_ends_its_series)
{
    rotate(100, 2, "");
    ck_assert_str_eq(rotate(200, NAN, ""), PRESENCE "1 @200\n" LOAD "stale @200\n");
    ck_assert_str_eq(rotate(300, INFINITY, ""), PRESENCE "1 @300\n");
    ck_assert_str_eq(rotate(400, 0, ""), PRESENCE "1 @400\n" LOAD "0 @400\n");
}
END_TEST

START_TEST(the_end_marks_every_live_series_after_its_last_sample)
{
    rotate(100, 2, "7");
    rotate(200, 2, "");
    buffer_truncate(&out, 0);
    remote_write_end(&stream, 200 * NS_PER_MS, &out);
    ck_assert_str_eq(describe_request(&out, &text), PRESENCE "stale @201\n" LOAD "stale @201\n");
}
END_TEST

START_TEST(times_rise_while_the_clock_makes_up_for_a_short_step_back)
{
    rotate(1000000, NAN, "");
    ck_assert_str_eq(rotate(980000, NAN, ""), PRESENCE "1 @1000001\n");
    ck_assert_str_eq(rotate(1000001, NAN, ""), PRESENCE "1 @1000002\n");
    ck_assert_str_eq(rotate(1010000, NAN, ""), PRESENCE "1 @1010000\n");
}
END_TEST

START_TEST(times_follow_a_clock_that_was_days_ahead)
{
    rotate(2 * 86400 * 1000, NAN, "");
    ck_assert_str_eq(rotate(5000, NAN, ""), PRESENCE "1 @5000\n");
}
END_TEST

START_TEST(only_a_whole_record_has_a_length)
{
    static char record[3 + 300] = "\x0a\xac\x02"; /* 300, as in Protocol Buffers' guide */

    for (size_t length = 0; length < sizeof record; length++)
        ck_assert_uint_eq(remote_write_record_length(record, length), 0);
    ck_assert_uint_eq(remote_write_record_length(record, sizeof record), sizeof record);
    ck_assert_uint_eq(remote_write_record_length("\x0a\x01xy", 4), 3);
    ck_assert_uint_eq(remote_write_record_length("\x12\x01xy", 4), 0);
    ck_assert_uint_eq(remote_write_record_length("\x0a\xff\xff\xff\xff\xff\x01", 7), 0);
}
END_TEST

static const struct {
    long status;
    enum push_outcome outcome;
} replies[] = {
    { 200, PUSH_STORED },        { 204, PUSH_STORED },        { 400, PUSH_REFUSED },
    { 409, PUSH_REFUSED },       { 410, PUSH_REFUSED },       { 413, PUSH_TOO_LARGE },
    { 429, PUSH_BUSY },          { 500, PUSH_BUSY },          { 503, PUSH_BUSY },
    { 301, PUSH_MISCONFIGURED }, { 401, PUSH_MISCONFIGURED }, { 403, PUSH_MISCONFIGURED },
    { 404, PUSH_MISCONFIGURED },
};

START_TEST(a_reply_decides_whether_samples_are_sent_again)
{
    const struct push_reply reply = { .status = replies[_i].status };

    ck_assert_int_eq(remote_write_format.classify(&reply), replies[_i].outcome);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, tear_down);
    tcase_add_test(tests, labels_are_sorted_and_none_is_empty);
    tcase_add_test(tests, a_series_that_ends_gets_one_stale_marker);
    tcase_add_test(tests, a_value_that_becomes_unknown_ends_its_series);
    tcase_add_test(tests, the_end_marks_every_live_series_after_its_last_sample);
    tcase_add_test(tests, times_rise_while_the_clock_makes_up_for_a_short_step_back);
    tcase_add_test(tests, times_follow_a_clock_that_was_days_ahead);
    tcase_add_test(tests, only_a_whole_record_has_a_length);
    tcase_add_loop_test(tests, a_reply_decides_whether_samples_are_sent_again, 0,
                        COUNT_OF(replies));
}
