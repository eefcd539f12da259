#include "test.h"

#include "exporters/format/line_protocol.h"
#include "exporters/format/prometheus.h"
#include "exporters/format/wire_text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const struct family ipc = { "cpu", "ipc", "Per \"cycle\"\\\nof a CPU." };
static const struct family cycles = { "cpu", "cycles_total", "Cycles.", .is_counter = true };
static const struct family power = { "node", "power_watts", "Power." };

static struct layout *layout;
static struct snapshot *snapshot;
static struct buffer out;

static void tear_down(void)
{
    snapshot_release(snapshot);
    layout_release(layout);
    buffer_free(&out);
}

/* The series are ipc and cycles for each of three CPUs, then power. */
static void fill_node(const double values[7])
{
    static const char *const cpus[] = { "0", "1", "2" };

    layout = layout_new((struct label[]){ { "rack", "r1" }, { "cluster", "alpha" } }, 2);
    for (size_t i = 0; i < COUNT_OF(cpus); i++) {
        layout_add(layout, &ipc, &(struct label){ "cpu", cpus[i] }, 1);
        layout_add(layout, &cycles, &(struct label){ "cpu", cpus[i] }, 1);
    }
    ck_assert_int_eq(layout_add(layout, &power, NULL, 0), 6);
    snapshot = snapshot_new(layout);
    memcpy(snapshot->values, values, 7 * sizeof *values);
    snapshot->wall_ns = 1700000000123456789;
    strcpy(snapshot->hostname, "n1");
}

static const double partly_known[] = { 1.5, 3e9, -NAN, 7, INFINITY, NAN, NAN };

START_TEST(prometheus_goes_by_family_and_leaves_out_the_unknown)
{
    fill_node(partly_known);
    buffer_add(&out, "an earlier page");
    ck_assert_int_eq(prometheus_render(snapshot, &out), 0);
    ck_assert_str_eq(out.data,
                     "# HELP hpmon_cpu_ipc Per \"cycle\"\\\\\\nof a CPU.\n"
                     "# TYPE hpmon_cpu_ipc gauge\n"
                     "hpmon_cpu_ipc{cluster=\"alpha\",cpu=\"0\",rack=\"r1\"} 1.5\n"
                     "# HELP hpmon_cpu_cycles_total Cycles.\n"
                     "# TYPE hpmon_cpu_cycles_total counter\n"
                     "hpmon_cpu_cycles_total{cluster=\"alpha\",cpu=\"0\",rack=\"r1\"} 3000000000\n"
                     "hpmon_cpu_cycles_total{cluster=\"alpha\",cpu=\"1\",rack=\"r1\"} 7\n");
}
END_TEST

START_TEST(line_protocol_goes_by_subject_and_leaves_out_the_unknown)
{
    fill_node(partly_known);
    buffer_add(&out, "earlier lines");
    ck_assert_int_eq(line_protocol_render(snapshot, false, &out), 0);
    ck_assert_str_eq(out.data, "hpmon_cpu,cluster=alpha,cpu=0,hostname=n1,rack=r1 "
                               "ipc=1.5,cycles_total=3000000000 1700000000123456789\n"
                               "hpmon_cpu,cluster=alpha,cpu=1,hostname=n1,rack=r1 "
                               "cycles_total=7 1700000000123456789\n");
    ck_assert_uint_eq(line_protocol_count(snapshot), 2);
}
END_TEST

static const char *const job_points[] = {
    "hpmon_node,hostname=n1 power_watts=1 100\n"
    "hpmon_job,hostname=n1 running=1,job.id=\"7\",job.user=\"a\\\"b_ c_\" 100\n"
    "hpmon_job,hostname=n1,state=own running=1,job.id=\"7\" 100\n"
    "hpmon_job,hostname=n1 running=1,job.id=\"8\" 101\n",

    "hpmon_node,hostname=n1 power_watts=1 100\n"
    "hpmon_job,hostname=n1,job_id=7,user=a\"b_\\ c_ running=1 100\n"
    "hpmon_job,hostname=n1,job_id=7,state=own running=1 100\n"
    "hpmon_job,hostname=n1,job_id=8 running=1 100\n",
};

START_TEST(jobs_differ_in_time_or_else_in_tags)
{
    static const struct family running = { "job", "running", "Running." };

    layout = layout_new(NULL, 0);
    layout_add(layout, &power, NULL, 0);
    layout_add(layout, &running, (struct label[]){ { "job_id", "7" }, { "user", "a\"b\n c\\" } },
               2);
    layout_add(layout, &running, (struct label[]){ { "job_id", "7" }, { "state", "own" } }, 2);
    layout_add(layout, &running, (struct label[]){ { "job_id", "8" }, { "user", "" } }, 2);
    snapshot = snapshot_new(layout);
    memcpy(snapshot->values, (double[]){ 1, 1, 1, 1 }, 4 * sizeof(double));
    snapshot->wall_ns = 100;
    strcpy(snapshot->hostname, "n1");
    ck_assert_int_eq(line_protocol_render(snapshot, _i, &out), 0);
    ck_assert_str_eq(out.data, job_points[_i]);
}
END_TEST

static const struct {
    const char *value, *label, *tag;
} texts[] = {
    { "", "", "" },
    { "a b,c=d", "{x=\"a b,c=d\"}", ",x=a\\ b\\,c\\=d" },
    { "\"a\"\\", "{x=\"\\\"a\\\"\\\\\"}", ",x=\"a\"_" },
    { "a\nb\tc", "{x=\"a\\nb\tc\"}", ",x=a_b_c" },
    { "é€😀", "{x=\"é€😀\"}", ",x=é€😀" },
    { "caf\xe9", "{x=\"caf_\"}", ",x=caf_" },
    { "\xe2\x82", "{x=\"__\"}", ",x=__" },                   /* cut short */
    { "\xc0\x8a\xe0\x80\x8a", "{x=\"_____\"}", ",x=_____" }, /* overlong newlines */
    { "\xed\xa0\x80", "{x=\"___\"}", ",x=___" },             /* a surrogate */
    { "\xf4\x90\x80\x80", "{x=\"____\"}", ",x=____" },       /* past U+10FFFF */
};

START_TEST(outside_text_stays_text)
{
    char expected[128];

    layout = layout_new(NULL, 0);
    layout_add(layout, &power, &(struct label){ "x", texts[_i].value }, 1);
    snapshot = snapshot_new(layout);
    snapshot->values[0] = 1;

    prometheus_render(snapshot, &out);
    snprintf(expected, sizeof expected, "gauge\nhpmon_node_power_watts%s 1\n", texts[_i].label);
    ck_assert_str_eq(strstr(out.data, "gauge\n"), expected);

    line_protocol_render(snapshot, false, &out);
    snprintf(expected, sizeof expected, "hpmon_node%s power_watts=1 0\n", texts[_i].tag);
    ck_assert_str_eq(out.data, expected);
}
END_TEST

static const struct {
    double value;
    const char *text;
} numbers[] = {
    { -0.0, "0" },
    { -3, "-3" },
    { 0.1, "0.1" },
    { -0.000125, "-0.000125" },
    { 2.0 / 3, "0.666666666666667" },
    { 1 - 0x1p-53, "1" },
    { 123456789012345.75, "123456789012346" },
    { 2.5e-7, "2.5e-07" },
    { 1700000000.125, "1700000000.125" },
    { 999999999999999, "999999999999999" },
    { 1e18 + 128, "1000000000000000128" }, /* the next double */
    { 1e22, "10000000000000000000000" },
};

START_TEST(numbers_keep_their_digits)
{
    wire_add_number(&out, numbers[_i].value);
    ck_assert_str_eq(out.data, numbers[_i].text);
}
END_TEST

START_TEST(a_number_of_any_size_reads_back_with_fifteen_digits)
{
    for (int step = 0; step < 55000; step++) {
        double value = 1e-7 * pow(-1.001, step);
        char short_text[32], *end;

        buffer_truncate(&out, 0);
        wire_add_number(&out, value);
        if (fabs(strtod(out.data, &end) / value - 1) > 1e-14 || *end)
            ck_abort_msg("%.17g became %s", value, out.data);

        snprintf(short_text, sizeof short_text, "%.15g", value);
        buffer_truncate(&out, 0);
        wire_add_number(&out, strtod(short_text, NULL));
        if (fabs(value) < 1e15 && strcmp(out.data, short_text) != 0)
            ck_abort_msg("%s became %s", short_text, out.data);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, tear_down);
    tcase_add_test(tests, prometheus_goes_by_family_and_leaves_out_the_unknown);
    tcase_add_test(tests, line_protocol_goes_by_subject_and_leaves_out_the_unknown);
    ADD_ROWS(tests, jobs_differ_in_time_or_else_in_tags, job_points);
    ADD_ROWS(tests, outside_text_stays_text, texts);
    ADD_ROWS(tests, numbers_keep_their_digits, numbers);
    tcase_add_test(tests, a_number_of_any_size_reads_back_with_fifteen_digits);
}
