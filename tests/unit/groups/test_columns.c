/* Metrics from the values of event rows, as a region of the Marker API has them. */
#include "engine.h"

#include "groups/counting/region_counts.h"
#include "groups/metrics/event_rows.h"

#define TRAFFIC                                                                                    \
    "EVENTSET\nFIXC0 INSTR_RETIRED_ANY\nMBOX*C0 CAS_COUNT_RD\nHIDDEN FIXC1 "                       \
    "CPU_CLK_UNHALTED_CORE\n"                                                                      \
    "\nMETRICS\nRate FIXC0/time\nBytes 64*MBOX*C0\nBalance MBOX0C0/MBOX1C0\n"                      \
    "Intensity FIXC0/MBOX*C0\nCPI FIXC1/FIXC0\n"

static struct columns columns;

/* CPU 1 holds the first socket's two channels, for half of CPU 0's time. */
static const int cpus[] = { 0, 1, 2 };
static const struct column_events traffic[] = {
    { 2, (const double[]){ 800, 0, 0 } },
    { 1, (const double[]){ 100, 30, 10 } },
    { 4, (const double[]){ 400, NAN, 5 } },
};

static void take_traffic(void)
{
    use(fake_intel(8));
    columns = (struct columns){ load_text(TRAFFIC), machine(), cpus, 3, .events = traffic };
}

static struct gaps gaps_of(const char *metric, size_t column)
{
    struct gaps gaps = { 0 };

    event_rows_evaluate(&columns, find(columns.group, metric), column, &gaps);
    return gaps;
}

static const struct {
    const char *metric;
    double values[COUNT_OF(traffic)];
} cases[] = {
    { "Rate", { 400, 100, 100 } },     { "Bytes", { 0, 2560, NAN } }, { "Balance", { 0, 3, NAN } },
    { "Intensity", { 10, 2.5, NAN } }, { "CPI", { NAN, NAN, NAN } },
};

START_TEST(a_shared_count_serves_its_socket_and_shows_once)
{
    take_traffic();
    for (size_t i = 0; i < COUNT_OF(traffic); i++) {
        double value = columns_value(&columns, find(columns.group, cases[_i].metric), i);

        if (isnan(cases[_i].values[i]))
            ck_assert_double_nan(value);
        else
            ASSERT_NEAR(value, cases[_i].values[i]);
    }
}
END_TEST

START_TEST(what_is_unknown_has_a_cause)
{
    take_traffic();
    ck_assert_ptr_null(gaps_of("Bytes", 0).unknown);
    ck_assert_str_eq(gaps_of("Bytes", 2).unknown->label, "MBOX0C0");
    ck_assert(!gaps_of("Bytes", 2).lacks_row);
    ck_assert(gaps_of("CPI", 0).lacks_row);
}
END_TEST

static int take_region(const struct marker_region *region)
{
    return columns_take_region(&columns, region, &machine()->arena, &engine.err);
}

START_TEST(a_column_must_fit_the_group_and_the_machine)
{
    struct marker_column ran[] = { { 0 }, { 1 }, { 2 } };
    struct marker_region region = { .event_count = 3, .columns = { ran, COUNT_OF(ran) } };

    take_traffic();
    ASSERT_OK(take_region(&region));
    region.event_count = 4;
    ck_assert_int_eq(take_region(&region), -EINVAL);
    region.event_count = 3;
    ran[2].cpu = 4; /* offline */
    ck_assert_int_eq(take_region(&region), -EINVAL);
}
END_TEST

START_TEST(a_placeholder_has_a_row_that_shifts_no_other)
{
    use(fake_zen4());

    const struct group *group = load_text(
        "EVENTSET\nPMC2 RETIRED_SSE_AVX_FLOPS_ALL\nPMC3 MERGE\nPMC4 RETIRED_INSTRUCTIONS\n"
        "METRICS\nRatio (PMC2+PMC3)/PMC4\n");
    struct marker_column column = { .seconds = 1, .events = (double[]){ 600, 0, 200 } };

    columns = (struct columns){ group, machine() };
    ASSERT_OK(take_region(&(struct marker_region){ .event_count = 3, .columns = { &column, 1 } }));
    ASSERT_NEAR(columns_value(&columns, group->metrics.items[0], 0), 3);
}
END_TEST

#define STEADY                                                                                     \
    "EVENTSET\nFIXC0 INSTR_RETIRED_ANY\nFIXC1 CPU_CLK_UNHALTED_CORE\n"                             \
    "METRICS\nRate FIXC0/time\nCPI FIXC1/FIXC0\n"

/* The share of two seconds in which the counters ran, and whether that gives values. */
static const struct {
    double share;
    bool is_known;
} turns[] = { { 1, true }, { 0.5, true }, { 0.125, true }, { 0.0625, false } };

static void check_steady(const struct columns *table, bool is_known)
{
    static const char *const rows[] = { "FIXC0", "FIXC1", "Rate", "CPI" };
    static const double wanted[] = { 1600, 4800, 800, 3 };

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        double value = columns_value(table, find(table->group, rows[i]), 0);

        if (is_known)
            ASSERT_NEAR(value, wanted[i]);
        else
            ck_assert_double_nan(value);
    }
}

static void read_region(const struct region_plan *plan, double *events)
{
    struct counter_reader reader = { 0 };
    uint64_t sums[COUNTER_READER_COUNTS + MAX_GROUP_EVENTS];
    struct region_counts counts = { sums, 2 * NS_PER_S };

    ck_assert_uint_eq(plan->parts.count, 1);
    ASSERT_OK(region_part_open(plan, plan->parts.items, 0, &reader, &engine.err));
    counter_reader_switch(&reader, true);
    fake_advance(engine.fake, counts.ns);
    counter_reader_read(&reader, sums);
    counter_reader_close(&reader);
    VECTOR_FOR_EACH(row, &plan->group->events)
        *events++ = region_counts_event(plan, &counts, *row);
}

START_TEST(a_region_and_a_whole_run_agree)
{
    struct region_plan region;
    double events[2];

    use(fake_intel(8));
    core_rate(INSTRUCTIONS, FAKE_ANY_CPU, 800);
    core_rate(CYCLES, FAKE_ANY_CPU, 2400);
    ASSERT_OK(region_plan_make(machine(), load_text(STEADY), &region, &engine.err));
    engine.group_count = 0;
    engine.options.view = VIEW_TABLES;

    const struct group *group = load_text(STEADY);
    start();
    engine.fake->cpus[0].others_turn = 1 - turns[_i].share;
    read_region(&region, events);
    session_switch(engine.session, 0, true);
    check_steady(&(struct columns){ group, machine(), cpus, 1, session_counts(engine.session) },
                 turns[_i].is_known);
    check_steady(&(struct columns){ region.group, machine(), cpus, 1,
                                    .events = &(struct column_events){ 2, events } },
                 turns[_i].is_known);
}
END_TEST

void add_tests(TCase *tests)
{
    engine_add_fixture(tests);
    tcase_add_loop_test(tests, a_region_and_a_whole_run_agree, 0, COUNT_OF(turns));
    tcase_add_test(tests, a_placeholder_has_a_row_that_shifts_no_other);
    tcase_add_loop_test(tests, a_shared_count_serves_its_socket_and_shows_once, 0, COUNT_OF(cases));
    tcase_add_test(tests, what_is_unknown_has_a_cause);
    tcase_add_test(tests, a_column_must_fit_the_group_and_the_machine);
}
