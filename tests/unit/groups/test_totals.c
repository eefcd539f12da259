/* Metrics from the values of event rows, as a region of the Marker API has them. */
#include "engine.h"

#include "groups/metrics/totals.h"

#define TRAFFIC                                                                                    \
    "EVENTSET\nFIXC0 INSTR_RETIRED_ANY\nMBOX*C0 CAS_COUNT_RD\nHIDDEN FIXC1 "                       \
    "CPU_CLK_UNHALTED_CORE\n"                                                                      \
    "\nMETRICS\nRate FIXC0/time\nBytes 64*MBOX*C0\nBalance MBOX0C0/MBOX1C0\n"                      \
    "Intensity FIXC0/MBOX*C0\nCPI FIXC1/FIXC0\n"

static struct totals totals;

static void take(const char *text, const struct total *columns, size_t count, size_t event_count)
{
    use(fake_intel(8));
    totals = (struct totals){ load_text(text), machine(), columns, count };
    for (size_t i = 0; i < count; i++)
        ASSERT_OK(totals_check(&totals, columns[i].cpu, event_count, &engine.err));
}

/* CPU 1 holds the first socket's two channels, for half of CPU 0's time. */
static const struct total traffic[] = {
    { 0, 2, (const double[]){ 800, 0, 0 } },
    { 1, 1, (const double[]){ 100, 30, 10 } },
    { 2, 4, (const double[]){ 400, NAN, 5 } },
};

static const struct {
    const char *metric;
    double values[COUNT_OF(traffic)];
} cases[] = {
    { "Rate", { 400, 100, 100 } },     { "Bytes", { 0, 2560, NAN } }, { "Balance", { 0, 3, NAN } },
    { "Intensity", { 10, 2.5, NAN } }, { "CPI", { NAN, NAN, NAN } },
};

START_TEST(a_shared_count_serves_its_socket_and_shows_once)
{
    take(TRAFFIC, traffic, COUNT_OF(traffic), 3);
    for (size_t i = 0; i < COUNT_OF(traffic); i++) {
        double value = totals_evaluate(&totals, find(totals.group, cases[_i].metric), i);

        if (isnan(cases[_i].values[i]))
            ck_assert_double_nan(value);
        else
            ASSERT_NEAR(value, cases[_i].values[i]);
    }
}
END_TEST

START_TEST(what_is_unknown_has_a_cause)
{
    take(TRAFFIC, traffic, COUNT_OF(traffic), 3);

    const struct metric *bytes = find(totals.group, "Bytes");
    ck_assert_ptr_null(totals_unknown_event(&totals, bytes, 0));
    ck_assert_str_eq(totals_unknown_event(&totals, bytes, 2)->label, "MBOX0C0");
    ck_assert(!totals_lack_row(&totals, bytes, 2));
    ck_assert(totals_lack_row(&totals, find(totals.group, "CPI"), 0));
}
END_TEST

START_TEST(a_column_must_fit_the_group_and_the_machine)
{
    take(TRAFFIC, traffic, COUNT_OF(traffic), 3);
    ck_assert_int_eq(totals_check(&totals, 0, 4, &engine.err), -EINVAL);
    ck_assert_int_eq(totals_check(&totals, 4, 3, &engine.err), -EINVAL);
}
END_TEST

START_TEST(a_placeholder_has_a_row_that_shifts_no_other)
{
    use(fake_zen4());

    const struct group *group = load_text(
        "EVENTSET\nPMC2 RETIRED_SSE_AVX_FLOPS_ALL\nPMC3 MERGE\nPMC4 RETIRED_INSTRUCTIONS\n"
        "METRICS\nRatio (PMC2+PMC3)/PMC4\n");
    const struct total column = { 0, 1, (double[]){ 600, 0, 200 } };

    totals = (struct totals){ group, machine(), &column, 1 };
    ASSERT_OK(totals_check(&totals, 0, 3, &engine.err));
    ASSERT_NEAR(totals_evaluate(&totals, group->metrics.items[0], 0), 3);
}
END_TEST

void add_tests(TCase *tests)
{
    engine_add_fixture(tests);
    tcase_add_test(tests, a_placeholder_has_a_row_that_shifts_no_other);
    tcase_add_loop_test(tests, a_shared_count_serves_its_socket_and_shows_once, 0, COUNT_OF(cases));
    tcase_add_test(tests, what_is_unknown_has_a_cause);
    tcase_add_test(tests, a_column_must_fit_the_group_and_the_machine);
}
