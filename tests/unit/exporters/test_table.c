#include "test.h"

#include "exporters/tables/table.h"

#include <math.h>

#define RULE "--------------------------------------------------------------------------------\n"

static const struct {
    double value;
    const char *text;
} numbers[] = {
    { NAN, "-" },
    { INFINITY, "inf" },
    { 0, "0" },
    { -0.0, "0" },
    { -5, "-5" },
    { 123456789012345678.0, "123456789012345680" },
    { 1e300, "1.000000e+300" },
    { 0.20424, "0.2042" },
    { -2.5, "-2.5000" },
    { 2 + 1e-15, "2.0000" },
    { 123456.789, "123456.7890" },
    { -123456.789, "-1.234568e+05" },
    { 1234567.89, "1.234568e+06" },
    { 999999.99999, "1.000000e+06" },
    { 0.00006, "0.0001" },
    { 0.00001234, "1.234000e-05" },
    { -0.00001234, "-1.234000e-05" },
};

START_TEST(formats_numbers)
{
    char text[RESULT_NUMBER_SIZE];

    ck_assert_str_eq(result_number(numbers[_i].value, false, text), numbers[_i].text);
}
END_TEST

static const struct {
    double values[4];
    const char *statistics[STAT_COUNT];
} columns[] = {
    { { -1, -2, -3, -6 }, { "-12", "-6", "-1", "-3" } },
    { { 2, NAN, INFINITY, 6 }, { "8", "2", "6", "2" } },
    { { NAN, NAN, NAN, NAN }, { "-", "-", "-", "-" } },
    /* From the values, and not from their rounded text. */
    { { 1234567.5, 1234567.5, 0, 0 }, { "2469135", "0", "1.234568e+06", "617283.7500" } },
};

START_TEST(computes_statistics)
{
    double statistics[STAT_COUNT];
    char text[RESULT_NUMBER_SIZE];

    result_statistics(columns[_i].values, 4, statistics);
    for (size_t i = 0; i < STAT_COUNT; i++)
        ck_assert_str_eq(result_number(statistics[i], false, text), columns[_i].statistics[i]);
}
END_TEST

START_TEST(draws_events_with_statistics)
{
    const struct result_row rows[] = { { "Time", "TSC", (double[]){ 0.5, 1 }, true },
                                       { "LOADS", "PMC0:KERNEL", (double[]){ 7, NAN } } };
    struct buffer out = { 0 };

    table_result(
        &(struct result_table){ 1, "Custom", (int[]){ 12, 3 }, 2, true, .events = { rows, 2 } },
        "\n", &out);
    ck_assert_str_eq(buffer_text(&out),
                     "Group 1: Custom\n"
                     "+-------+-------------+--------------+--------------+\n"
                     "| Event |   Counter   |  HWThread 12 |  HWThread 3  |\n"
                     "+-------+-------------+--------------+--------------+\n"
                     "|  Time |     TSC     | 5.000000e-01 | 1.000000e+00 |\n"
                     "| LOADS | PMC0:KERNEL |            7 |       -      |\n"
                     "+-------+-------------+--------------+--------------+\n"
                     "\n"
                     "+------------+-------------+--------+--------+-----+--------+\n"
                     "|    Event   |   Counter   |   Sum  |   Min  | Max |   Avg  |\n"
                     "+------------+-------------+--------+--------+-----+--------+\n"
                     "|  Time STAT |     TSC     | 1.5000 | 0.5000 |   1 | 0.7500 |\n"
                     "| LOADS STAT | PMC0:KERNEL |      7 |      7 |   7 | 3.5000 |\n"
                     "+------------+-------------+--------+--------+-----+--------+\n"
                     "\n");
    buffer_free(&out);
}
END_TEST

START_TEST(draws_metrics_of_one_cpu)
{
    const struct result_row row = { "Wait [µs]", NULL, (double[]){ 0.25 } };
    struct buffer out = { 0 };

    table_result(&(struct result_table){ 2, "MINE", (int[]){ 0 }, 1, .metrics = { &row, 1 } }, "\n",
                 &out);
    ck_assert_str_eq(buffer_text(&out), "Group 2: MINE\n"
                                        "+-----------+------------+\n"
                                        "|   Metric  | HWThread 0 |\n"
                                        "+-----------+------------+\n"
                                        "| Wait [µs] |     0.2500 |\n"
                                        "+-----------+------------+\n"
                                        "\n");
    buffer_free(&out);
}
END_TEST

START_TEST(writes_the_banner)
{
    struct buffer out = { 0 };

    table_banner(&(struct result_info){ "Name", "Type", 2.596e9 }, &out);
    ck_assert_str_eq(buffer_text(&out),
                     RULE "CPU name:\tName\nCPU type:\tType\nCPU clock:\t2.60 GHz\n" RULE);
    table_banner(&(struct result_info){ "Name", "Type", NAN }, &out);
    ASSERT_CONTAINS(buffer_text(&out), "CPU clock:\t-\n");
    buffer_free(&out);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_ROWS(tests, formats_numbers, numbers);
    ADD_ROWS(tests, computes_statistics, columns);
    tcase_add_test(tests, draws_events_with_statistics);
    tcase_add_test(tests, draws_metrics_of_one_cpu);
    tcase_add_test(tests, writes_the_banner);
}
