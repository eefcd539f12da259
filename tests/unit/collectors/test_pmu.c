/* Encodings: sysfs formats, event strings and options. */
#include "engine.h"

#define BIT(n) (UINT64_C(1) << (n))

/* A unit with every uncore field, each in a place of its own. */
static void use_intel_with_a_filtering_pmu_set(void)
{
    use(fake_intel(12));
    fake_add_pmu(engine.fake, "box", (struct fake_pmu){ 50, 4, .shared = true },
                 "cpumask 0,2\nformat/event config:0-7\nformat/umask config:8-15,32-57\n"
                 "format/tid_en config:19\nformat/occ_sel config:20-21\nformat/occ_edge config:31\n"
                 "format/occ_invert config:30\nformat/filter_tid config1:0-7\n"
                 "format/filter_state config1:8-15\nformat/filter_nid config1:16-23\n"
                 "format/filter_opc config1:24-31\nformat/filter_band0 config1:32-39\n"
                 "format/match0 config2:0-3\nformat/match1 config2:4-7\n"
                 "format/match2 config2:8-11\nformat/match3 config2:12-15\n"
                 "format/mask0 config2:16-19\nformat/mask1 config2:20-23\n"
                 "format/mask2 config2:24-27\nformat/mask3 config2:28-31");
    fake_write(engine.fake, "extends SPR\ncounter BOX box\nevent E BOX event=1\n",
               CPU_FOLDER "/SPR.cpu");
}

static void use_zen4_with_l3(void)
{
    use(fake_zen4());
    fake_add_pmu(engine.fake, "amd_l3", (struct fake_pmu){ 50, 6, .shared = true },
                 "cpumask 0,2\nformat/event config:0-7\nformat/umask config:8-15\n"
                 "format/coreid config:42-44\n"
                 "format/enallslices config:46\nformat/enallcores config:47\n"
                 "format/sliceid config:48-50\nformat/threadmask config:56-57");
}

struct encoded {
    const char *events;
    uint64_t config[3];
    bool kernel;
};

static void check_what_the_kernel_gets(const struct encoded *row)
{
    const struct counter *counter = counter_of(load_events(row->events)->events.items[0]);
    const struct event_group alone = { .pmu_set = counter->pmu_set,
                                       .counters = { counter },
                                       .count = 1 };
    struct kernel_event event;

    plan();
    plan_kernel_events(engine.plan, &alone, counter->pmu_set->pmu_instances.items, &event);
    for (size_t i = 0; i < COUNT_OF(event.config); i++)
        ck_assert_uint_eq(event.config[i], row->config[i]);
    ck_assert_int_eq(!event.user_only, row->kernel);
}

#define BRANCH "BR_INST_RETIRED_ALL_BRANCHES"

static const struct encoded intel[] = {
    { BRANCH ":PMC0", { 0xc4 } },
    { BRANCH, { 0xc4 } },
    { "br_inst_retired_all_branches:pmc0", { 0xc4 } },
    { BRANCH ":PMC0:KERNEL", { 0xc4 }, true },
    { BRANCH ":KERNEL", { 0xc4 }, true },
    { "INSTR_RETIRED_ANY:FIXC0:KERNEL", { 0xc0 }, true },
    { BRANCH ":PMC0:threshold=10", { 0x100000c4 } },
    { BRANCH ":PMC0:THRESHOLD=0x2:INVERT", { 0x028000c4 } },
    { BRANCH ":PMC0:EDGEDETECT", { 0x010400c4 } },
    { BRANCH ":PMC0:EDGEDETECT:THRESHOLD=0x4", { 0x040400c4 } },
    { BRANCH ":PMC0:THRESHOLD=0x4:EDGEDETECT", { 0x040400c4 } },
    { BRANCH ":PMC0:EDGEDETECT:THRESHOLD=0x0", { 0x000400c4 } },
    { BRANCH ":PMC0:ANYTHREAD", { 0xc4 | BIT(21) } },
    { BRANCH ":PMC0:IN_TRANS", { 0xc4 | BIT(32) } },
    { BRANCH ":PMC0:IN_TRANSACTION", { 0xc4 | BIT(32) } },
    { BRANCH ":PMC0:IN_TRANS_ABORTED", { 0xc4 | BIT(33) } },
    { BRANCH ":PMC0:IN_TRANSACTION_ABORTED", { 0xc4 | BIT(33) } },
    { BRANCH ":PMC0:PERF_PID=1:PERF_FLAGS=2", { 0xc4 } },
    { BRANCH ":PMC0:CONFIG=0x3b", { 0x3b } },
    { "GENERIC_EVENT:PMC0:CONFIG=2a:UMASK=1:MATCH0=0x8fff:MATCH1=0x3f", { 0x12a, 0x3f8fff } },
    { "cpu/event=0xc7,umask=4,edge,cmask=10/", { 0x0a0404c7 } },
    { "cpu/instructions/uk,PAGE_FAULTS", { 0xc0 }, true },
    { "cpu/config=0x1234,config1=5/:PMC2", { 0x1234, 5 } },
    { "CAS_COUNT_RD:MBOX1C0:EDGEDETECT", { 0x0104cf05 }, true },
    { "CONTEXT_SWITCHES:SW0", { PERF_COUNT_SW_CONTEXT_SWITCHES }, true },
    { "CPU_MIGRATIONS:SW0", { PERF_COUNT_SW_CPU_MIGRATIONS }, true },
    { "PAGE_FAULTS:SW0", { PERF_COUNT_SW_PAGE_FAULTS }, true },
    { "MINOR_FAULTS:SW0", { PERF_COUNT_SW_PAGE_FAULTS_MIN }, true },
    { "MAJOR_FAULTS:SW0", { PERF_COUNT_SW_PAGE_FAULTS_MAJ }, true },
    { "TASK_CLOCK:SW0", { PERF_COUNT_SW_TASK_CLOCK } },
    { "E:BOX0:UMASK=0xc817fe01", { 0xc817fe00000101 }, true },
    { "E:BOX0:TID=1:STATE=2:NID=3:OPCODE=4", { 1 | BIT(19), 0x04030201 }, true },
    { "E:BOX0:OCCUPANCY=2:OCC_FILTER=5:OCC_EDGEDETECT", { 0x80200001, 0x500000000 }, true },
    { "E:BOX0:OCC_INVERT", { 0x40000001 }, true },
    { "E:BOX0:MATCH0=1:MATCH1=2:MATCH2=3:MATCH3=4", { 1, 0, 0x4321 }, true },
    { "E:BOX0:MASK0=1:MASK1=2:MASK2=3:MASK3=4", { 1, 0, 0x43210000 }, true },
};

START_TEST(encodes_for_intel)
{
    use_intel_with_a_filtering_pmu_set();
    check_what_the_kernel_gets(&intel[_i]);
}
END_TEST

#define ALL_SLICES BIT(46)
#define ALL_CORES BIT(47)
#define BOTH_THREADS (BIT(56) | BIT(57))

static const struct encoded amd[] = {
    { "cpu/event=0x1a0,umask=1/", { 0x1000001a0 } },
    { "GENERIC_EVENT:PMC0:CONFIG=0xfff", { 0xf000000ff } },
    { "CAS_CMD_RD:UMC0C0:MASK0=2", { 0x20a }, true },
    { "L3_CACHE_REQ:CPMC0", { 0xff04 | ALL_SLICES | ALL_CORES | BOTH_THREADS }, true },
    { "L3_CACHE_REQ:CPMC0:TID=1:CID=4", { 0xff04 | ALL_SLICES | BIT(44) | BIT(56) }, true },
    { "L3_CACHE_REQ:CPMC0:CID=4:TID=1", { 0xff04 | ALL_SLICES | BIT(44) | BIT(56) }, true },
    { "L3_CACHE_REQ:CPMC0:SLICE=2", { 0xff04 | BIT(49) | ALL_CORES | BOTH_THREADS }, true },
    { "GENERIC_EVENT:CPMC0:CONFIG=4:TID=2", { 4 | ALL_SLICES | ALL_CORES | BIT(57) }, true },
};

START_TEST(encodes_for_amd)
{
    use_zen4_with_l3();
    check_what_the_kernel_gets(&amd[_i]);
}
END_TEST

static const struct {
    const char *event, *message;
} bad_events[] = {
    { "FOO", "knows no such event" },
    { "BR_INST_RETIRED_ALL_BRANCH:PMC1", "knows no such event" },
    { BRANCH ":FIXC3", "does not count on FIXC3" },
    { BRANCH ":XYZ0", "no counter XYZ0" },
    { BRANCH ":PMC0", "PMC0 is used twice" },
    { BRANCH ":PMC1:EDGE_DETECT", "no option EDGE_DETECT" },
    { BRANCH ":PMC1:STATE=1", "has no option STATE" },
    { BRANCH ":PMC1:THRESHOLD", "needs a hexadecimal value" },
    { BRANCH ":PMC1:THRESHOLD=-1", "needs a hexadecimal value" },
    { BRANCH ":PMC1:THRESHOLD=100", "0x100 does not fit the 8 bits" },
    { BRANCH ":PMC1:MATCH0=10000", "does not fit the 16 bits" },
    { "CAS_COUNT_RD:MBOX2C0", "no instance 2 of MBOX" },
    { "PWR_PP1_ENERGY:PWR2", "has no event energy-gpu" },
    { "TEMP_CORE:TMP0", "no core temperature" },
    { "cpu/event=zz/", "not a number" },
    { "cpu/colour=1/", "no field colour" },
    { "cpu/event=1", "not perf's form" },
    { "gpu/event=1/", "no PMU named gpu" },
};

START_TEST(a_bad_event_costs_only_itself)
{
    char events[200] = "BR_MISP_RETIRED_ALL_BRANCHES:PMC0,";

    use(fake_intel(12));
    engine.options.view = VIEW_TABLES;
    core_rate(MISPREDICTED, FAKE_ANY_CPU, 700);

    const struct group *group = load_events(strncat(events, bad_events[_i].event, 100));
    const struct error *problem = metric_problem(group->events.items[1]);
    ck_assert_ptr_nonnull(problem);
    ASSERT_CONTAINS(problem->message, bad_events[_i].message);
    start();
    rotate();
    ASSERT_NEAR(value(group, "PMC0", CPUS(0)), 700);
    ck_assert_int_eq(group_status(group, session_counts(engine.session), 0).state, STATE_MEASURING);
}
END_TEST

static const char *const bad_strings[] = { "", "A:PMC0,", ",A", ":PMC0", "A:", "A:PMC0::KERNEL" };

START_TEST(refuses_an_event_string_with_a_gap)
{
    struct group *group;

    use(fake_intel(12));
    ck_assert_int_eq(group_from_events(machine(), bad_strings[_i], &(struct group_options){ 0 },
                                       &group, &engine.err),
                     -EINVAL);
}
END_TEST

START_TEST(chooses_free_counters_and_adds_the_fixed_ones)
{
    static const char *const labels[] = { "PMC1",  "PMC0",  "SW0",   "MBOX0C0", "MBOX1C0",
                                          "FIXC1", "FIXC0", "FIXC2", "FIXC3" };

    use(fake_intel(12));

    const struct group *group = load_events(BRANCH ", L1D_REPLACEMENT:PMC0,PAGE_FAULTS,"
                                                   "CAS_COUNT_RD,CPU_CLK_UNHALTED_CORE");
    ck_assert_uint_eq(group->events.count, COUNT_OF(labels));
    for (size_t i = 0; i < COUNT_OF(labels); i++)
        ck_assert_str_eq(group->events.items[i]->label, labels[i]);
}
END_TEST

START_TEST(kernel_mode_reaches_every_core_event)
{
    struct group *group;

    use(fake_intel(12));
    ASSERT_OK(
        group_load(machine(), "BRANCH", &(struct group_options){ true }, &group, &engine.err));
    ck_assert_uint_eq(group->events.count, 6);
    VECTOR_FOR_EACH(row, &group->events)
        ck_assert_int_eq(counter_of(*row)->kernel, KERNEL_ALWAYS);
}
END_TEST

void add_tests(TCase *tests)
{
    engine_add_fixture(tests);
    ADD_ROWS(tests, encodes_for_intel, intel);
    ADD_ROWS(tests, encodes_for_amd, amd);
    ADD_ROWS(tests, a_bad_event_costs_only_itself, bad_events);
    ADD_ROWS(tests, refuses_an_event_string_with_a_gap, bad_strings);
    tcase_add_test(tests, chooses_free_counters_and_adds_the_fixed_ones);
    tcase_add_test(tests, kernel_mode_reaches_every_core_event);
}
