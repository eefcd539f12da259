#include "test.h"

#include "exporters/tables/csv.h"
#include "exporters/tables/json.h"
#include "exporters/tables/timeline.h"
#include "exporters/tables/xml.h"

#include <math.h>

static const struct result_info info = { "Name", "Type", 2.596e9 };
static const int cpus[] = { 12, 3 };
static const double seconds[] = { 0.5, 1 }, loads[] = { 1234567890123456, NAN },
                    rates[] = { -0.25, 2 };
static const struct result_row events[] = { { "Time", "TSC", seconds, true },
                                            { "LOADS", "PMC0", loads } };
static const struct result_row metrics[] = { { "a<b, \"c\" & \xff\x01", NULL, rates } };
static const struct result_table custom = { 1, "Custom", cpus, 2, false, .events = { events, 2 } };
static const struct result_table mine = {
    2, "MINE", cpus, 2, true, .events = { events + 1, 1 }, { metrics, 1 }
};

static struct buffer out;

static void free_out(void)
{
    buffer_free(&out);
}

static const struct {
    const char *text, *cell;
} cells[] = {
    { "DP [MFLOP/s]", "DP [MFLOP/s]" },
    { "", "" },
    { "a,b", "\"a,b\"" },
    { "5\" disk", "\"5\"\" disk\"" },
    { "a\nb", "\"a\nb\"" },
    { "=1+1", "'=1+1" },
    { "-x", "'-x" },
    { "@a,b", "\"'@a,b\"" },
};

START_TEST(text_stays_text_in_a_cell)
{
    csv_add_text(&out, cells[_i].text, ',');
    ck_assert_str_eq(buffer_text(&out), cells[_i].cell);
}
END_TEST

START_TEST(pads_csv_to_the_widest_table)
{
    csv_result(&info, &custom, &out);
    ck_assert_str_eq(buffer_text(&out), "STRUCT,Info,3,\n"
                                        "CPU name:,Name,,\n"
                                        "CPU type:,Type,,\n"
                                        "CPU clock:,2.596 GHz,,\n"
                                        "TABLE,Group 1 Raw,Custom,2\n"
                                        "Event,Counter,HWThread 12,HWThread 3\n"
                                        "Time,TSC,5.000000e-01,1.000000e+00\n"
                                        "LOADS,PMC0,1234567890123456,-\n");
    csv_result(&info, &mine, &out);
    ASSERT_CONTAINS(buffer_text(&out),
                    "TABLE,Group 2 Metric STAT,MINE,1,,\n"
                    "Metric,Sum,Min,Max,Avg,\n"
                    "\"a<b, \"\"c\"\" & \xff\x01 STAT\",1.7500,-0.2500,2,0.8750,\n");
}
END_TEST

START_TEST(zeros_stand_in_but_stay_out_of_statistics)
{
    struct result_table result = mine;

    result.with_zeros = true;
    csv_result(&info, &result, &out);
    ASSERT_CONTAINS(buffer_text(&out), "LOADS,PMC0,1234567890123456,0,,\n");
    ASSERT_CONTAINS(buffer_text(&out), "LOADS STAT,PMC0,1234567890123456,1234567890123456,");
}
END_TEST

START_TEST(json_keeps_every_set_and_digit)
{
    struct result_table results[] = { custom, custom, mine };

    results[2].name = "Info";
    jsonify_results(&info, results, COUNT_OF(results), &out);
    ck_assert(!out.failed);
    ASSERT_CONTAINS(buffer_text(&out), "\n    \"Custom\": {\n        \"Custom\": {");
    ASSERT_CONTAINS(buffer_text(&out), "\n    \"Custom (2)\": {\n        \"Custom\": {");
    ASSERT_CONTAINS(buffer_text(&out), "\n    \"Info\": {\n        \"CPU clock:\": \"2.596 GHz\",");
    ASSERT_CONTAINS(buffer_text(&out), "\n    \"Info (2)\": {");
    ASSERT_CONTAINS(buffer_text(&out), " 1234567890123456,\n                        null\n");
    ASSERT_CONTAINS(buffer_text(&out), "\"a<b, \\\"c\\\" & _\\u0001 STAT\": {");
}
END_TEST

START_TEST(xml_escapes_text)
{
    xml_results(&info, &mine, 1, &out);
    ASSERT_CONTAINS(buffer_text(&out), "<name>a&lt;b, \"c\" &amp; __</name>\n"
                                       "        <hwthread12>-0.2500</hwthread12>\n");
    ASSERT_CONTAINS(buffer_text(&out), "<hwthread3>-</hwthread3>");
}
END_TEST

START_TEST(writes_a_timeline)
{
    const struct result_table results[] = { custom, mine };

    timeline_headers(&(struct timeline_style){ "> ", '|' }, results, 1, &out);
    timeline_sample(&(struct timeline_style){ "> ", ' ' }, &results[0], 1, &out);
    timeline_sample(&(struct timeline_style){ "", ',' }, &results[1], 4.0 / 3, &out);
    ck_assert_str_eq(buffer_text(&out), "> # HWThreads: 12|3\n"
                                        "> # GID|EventCount|CpuCount|Total runtime [s]|LOADS\n"
                                        "> 1 1 2 1.0 1.2345678901235e+15 nan\n"
                                        "2,1,2,1.3333333333333,-0.25,2.0\n");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, NULL, free_out);
    ADD_ROWS(tests, text_stays_text_in_a_cell, cells);
    tcase_add_test(tests, pads_csv_to_the_widest_table);
    tcase_add_test(tests, zeros_stand_in_but_stay_out_of_statistics);
    tcase_add_test(tests, json_keeps_every_set_and_digit);
    tcase_add_test(tests, xml_escapes_text);
    tcase_add_test(tests, writes_a_timeline);
}
