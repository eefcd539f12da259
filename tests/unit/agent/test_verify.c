#include "agent/verify/findings.h"
#include "test.h"

#include <math.h>
#include <stdlib.h>

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)

enum { ITERATIONS = 20 };

union flop_data {
    double dp[LOOP_FLOP_DATA / sizeof(double)];
    float sp[LOOP_FLOP_DATA / sizeof(float)];
};

/* With x = 2 a lane's value tells its history: 2 + 2n after n additions, 2 to the n + 1 after n
 * multiplications, and 2 + 4n after n fused steps of two operations each. */
static double operations_behind(double value)
{
    if (value == 0)
        return 0;
    if (value == 2 + 4 * ITERATIONS)
        return 2 * ITERATIONS;
    ck_assert_msg(value == 2 + 2 * ITERATIONS || value == 2 << ITERATIONS, "a lane is %g", value);
    return ITERATIONS;
}

static double operations_of(loop_function *loop, unsigned element_bytes)
{
    union flop_data data = { 0 };
    size_t slot = LOOP_VECTOR_SLOT / element_bytes;
    bool dp = element_bytes == sizeof(double);
    double operations = 0;

    for (size_t i = 0; i < slot; i++)
        if (dp)
            data.dp[i] = 2;
        else
            data.sp[i] = 2;
    loop(&data, ITERATIONS);
    for (size_t i = slot; i < LOOP_FLOP_DATA / element_bytes; i++)
        operations += operations_behind(dp ? data.dp[i] : data.sp[i]);
    return operations;
}

static struct topic topics[TOPIC_COUNT];

static const struct topic *topic_of(const char *group)
{
    size_t i = 0;

    while (strcmp(topics[i].groups[0], group) != 0)
        ck_assert_uint_lt(++i, TOPIC_COUNT);
    return &topics[i];
}

START_TEST(the_arithmetic_shows_the_claimed_flops)
{
    work_choose(topics, (struct cache[CACHE_LEVELS]){ 0 }, 8192 * MIB);

    const struct topic *flops = topic_of("FLOPS_DP");
    ck_assert_uint_ge(flops->count, 4); /* scalar and 128 bits, in two precisions */
    for (const struct work *work = flops->works; work < flops->works + flops->count; work++) {
        double done = operations_of(work->loop, work->element_bytes) / ITERATIONS *
                      (double)(work->iterations * work->passes);

        ck_assert_str_eq(work->claims[0].metric,
                         work->element_bytes == 8 ? "dp_flops_per_second" : "sp_flops_per_second");
        for (size_t i = 0; i < MAX_CLAIMS && work->claims[i].metric; i++)
            ck_assert_msg(work->claims[i].expected == done, "%s does %g", work->name, done);
    }
}
END_TEST

START_TEST(a_stream_visits_the_claimed_lines)
{
    work_choose(topics, (struct cache[CACHE_LEVELS]){ { 32 * KIB }, { 1024 * KIB } }, 8192 * MIB);

    const struct work *load = &topic_of("L2")->works[0], *update = load + 1;
    size_t words = load->stream_bytes / sizeof(uint64_t);
    uint64_t *data = calloc(words + 8, sizeof *data), visits = 0;

    ck_assert_ptr_nonnull(data);
    work_run(update, data);
    for (size_t i = 0; i < words + 8; i++) {
        ck_assert(data[i] == (i % 8 || i >= words ? 0 : update->passes));
        visits += data[i];
    }
    ck_assert_double_eq(update->claims[0].expected, 2 * 64 * (double)visits);
    data[words] = 1;
    load->loop(data, load->iterations);
    ck_assert_uint_eq(data[1], visits);
    ck_assert_double_eq(load->claims[0].expected, 64 * (double)visits);
    free(data);
}
END_TEST

static const struct {
    uint64_t l1_kib, l2_kib, l3_mib, memory_mib;
    const char *l2_work, *l3_work, *memory_work;
    bool blocked;
} nodes[] = {
    { 32, 256, 30, 65536, "load 256 KiB", "load 4096 KiB", "load 512 MiB" },
    { 48, 2048, 105, 262144, "load 768 KiB", "load 32 MiB", "load 1712 MiB" },
    { 48, 2048, 504, 262144, "load 768 KiB", "load 32 MiB", "load 4096 MiB" },
    { 48, 2048, 504, 4096, "load 768 KiB", "load 32 MiB", "load 1024 MiB", true },
    { 64, 8192, 0, 32768, "load 1024 KiB", "load 64 MiB", "load 512 MiB" },
    { 0, 0, 0, 1024, "load 1024 KiB", "load 16 MiB", "load 256 MiB" },
};

START_TEST(working_sets_follow_the_caches)
{
    const struct cache caches[] = { { nodes[_i].l1_kib * KIB },
                                    { nodes[_i].l2_kib * KIB },
                                    { nodes[_i].l3_mib * MIB } };

    work_choose(topics, caches, nodes[_i].memory_mib * MIB);
    ck_assert_str_eq(topic_of("L2")->works[0].name, nodes[_i].l2_work);
    ck_assert_str_eq(topic_of("L3")->works[0].name, nodes[_i].l3_work);
    ck_assert_str_eq(topic_of("MEM")->works[0].name, nodes[_i].memory_work);
    ck_assert_int_eq(topic_of("MEM")->works[0].obstacle != NULL, nodes[_i].blocked);
    for (const struct topic *s = topics; s < topics + TOPIC_COUNT; s++)
        for (const struct work *work = s->works; work < s->works + s->count; work++)
            for (size_t i = 0; i < MAX_CLAIMS && work->claims[i].metric; i++)
                ck_assert_ptr_nonnull(quantity_find(work->claims[i].metric));
}
END_TEST

/* 1000 is expected, within 5 %. */
static const struct {
    double value, background;
    enum outcome outcome;
    struct status status;
} readings[] = {
    { 1049, 0, OUTCOME_PASS },
    { 951, 0, OUTCOME_PASS },
    { 1051, 0, OUTCOME_FAIL },
    { 949, 0, OUTCOME_FAIL },
    { 0, 0, OUTCOME_FAIL },
    { NAN, 0, OUTCOME_FAIL },
    { 1200, 200, OUTCOME_PASS },
    { 1000, 200, OUTCOME_FAIL },
    { 1300, 300, OUTCOME_BLOCKED },
    { 1000, 0, OUTCOME_BLOCKED, { .multiplexed = true } },
    { 1000, 0, OUTCOME_BLOCKED, { STATE_STARVED } },
    { 1000, 0, OUTCOME_BLOCKED, { STATE_DENIED } },
    { 1000, 0, OUTCOME_SKIPPED, { STATE_UNSUPPORTED } },
};

START_TEST(judges_a_reading)
{
    struct check check = { .expected = 1000, .tolerance = 0.05 };

    check_judge(&check, (struct result){ readings[_i].status, readings[_i].value },
                readings[_i].background);
    ck_assert_int_eq(check.outcome, readings[_i].outcome);
}
END_TEST

static const struct {
    int outcomes[OUTCOME_COUNT], status;
} runs[] = {
    { { [OUTCOME_PASS] = 2, [OUTCOME_SKIPPED] = 9 }, 0 },
    { { [OUTCOME_PASS] = 9, [OUTCOME_FAIL] = 1, [OUTCOME_BLOCKED] = 1 }, 1 },
    { { [OUTCOME_PASS] = 9, [OUTCOME_BLOCKED] = 1 }, 3 },
    { { [OUTCOME_SKIPPED] = 9 }, 3 },
};

START_TEST(succeeds_only_if_all_that_the_cpu_gives_has_passed)
{
    struct findings findings;
    struct error err;

    findings_open(&findings, false);
    memcpy(findings.outcomes, runs[_i].outcomes, sizeof findings.outcomes);
    ck_assert_int_eq(findings_close(&findings, NULL, &err), runs[_i].status);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, the_arithmetic_shows_the_claimed_flops);
    tcase_add_test(tests, a_stream_visits_the_claimed_lines);
    ADD_ROWS(tests, working_sets_follow_the_caches, nodes);
    ADD_ROWS(tests, judges_a_reading, readings);
    ADD_ROWS(tests, succeeds_only_if_all_that_the_cpu_gives_has_passed, runs);
}
