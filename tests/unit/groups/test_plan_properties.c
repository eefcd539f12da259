/* Random groups on a PMU with a random number of counters, some of which a watchdog holds. */
#include "engine.h"
#include "random.h"

enum { SEEDS = 60, MAX_GROUPS = 5, MAX_EVENTS = 6, CODES = 14, CPU_COUNT = 4 };

/* A group's events are different codes. It has the rate of each, and the ratio of two. */
static struct sample {
    int codes[MAX_EVENTS], count, above, below;
    const struct group *group;
} samples[MAX_GROUPS];
static int sample_count, free_counters;

static double true_rate(int code, int cpu)
{
    return 1e7 * (code * code + 3 * cpu + 1);
}

static double true_total(int code)
{
    return true_rate(code, 0) + true_rate(code, 1) + true_rate(code, 2) + true_rate(code, 3);
}

static void load_any_group(struct sample *sample)
{
    struct buffer text = { 0 };
    int first = random_below(CODES), stride = 1 + random_below(2);

    sample->count = 1 + random_below(MAX_EVENTS);
    sample->above = random_below(sample->count);
    sample->below = random_below(sample->count);
    buffer_add(&text, "EVENTSET\n");
    for (int i = 0; i < sample->count; i++) {
        sample->codes[i] = 1 + (first + i * stride) % CODES;
        buffer_printf(&text, "PMC%d cpu/event=%d/\n", i, sample->codes[i]);
    }
    buffer_printf(&text, "METRICS\nRatio PMC%d/PMC%d\n", sample->above, sample->below);
    for (int i = 0; i < sample->count; i++)
        buffer_printf(&text, "%c PMC%d/time\n", 'a' + i, i);
    sample->group = load_text(buffer_text(&text));
    buffer_free(&text);
}

static void start_any_plan(int seed)
{
    random_seed(seed);
    free_counters = 1 + random_below(8);

    int held = random_below(2);
    use(fake_intel(free_counters + held));
    for (int cpu = 0; cpu < CPU_COUNT; cpu++) {
        engine.fake->cpus[cpu].held = held;
        for (int code = 1; code <= CODES; code++)
            core_rate((uint64_t)code, cpu, true_rate(code, cpu));
    }
    engine.options.pack = random_below(3) != 0;
    engine.options.view = random_below(2) ? VIEW_TABLES : VIEW_EXPORTS;
    sample_count = 1 + random_below(MAX_GROUPS);
    for (int i = 0; i < sample_count; i++)
        load_any_group(&samples[i]);
    start();
}

static bool is_placed(int code)
{
    VECTOR_FOR_EACH(event_group, &engine.plan->event_groups)
        for (size_t i = 0; (*event_group)->slices && i < (*event_group)->count; i++)
            if ((*event_group)->counters[i]->encoding.config[0] == (uint64_t)code)
                return true;
    return false;
}

/* All event groups here are the core's, so any two that do not fit together are rivals. */
static void check_slices(void)
{
    for (int slice = 0; slice < engine.plan->slice_count; slice++) {
        size_t demand = 0;

        VECTOR_FOR_EACH(event_group, &engine.plan->event_groups) {
            ck_assert_uint_le((*event_group)->count, (size_t)free_counters);
            demand += (*event_group)->slices >> slice & 1 ? (*event_group)->count : 0;
        }
        ck_assert_uint_gt(demand, 0);
        ck_assert_uint_le(demand, (size_t)free_counters);
    }
}

static void check_group(const struct sample *sample)
{
    for (int i = 0; i < sample->count; i++) {
        const char name[] = { (char)('a' + i), '\0' };

        ck_assert(is_placed(sample->codes[i]));
        ck_assert(!status(sample->group, name, 2).multiplexed);
        ASSERT_NEAR(value(sample->group, name, CPUS(2)), true_rate(sample->codes[i], 2));
        ASSERT_NEAR(value(sample->group, name, NODE), true_total(sample->codes[i]));
    }
    ASSERT_NEAR(value(sample->group, "Ratio", NODE), true_total(sample->codes[sample->above]) /
                                                         true_total(sample->codes[sample->below]));
}

START_TEST(every_counter_gets_a_turn_that_fits_and_every_metric_is_true)
{
    start_any_plan(_i);
    check_slices();
    rotate();
    for (int i = 0; i < sample_count; i++)
        check_group(&samples[i]);
}
END_TEST

void add_tests(TCase *tests)
{
    engine_add_fixture(tests);
    tcase_add_loop_test(tests, every_counter_gets_a_turn_that_fits_and_every_metric_is_true, 0,
                        SEEDS);
}
