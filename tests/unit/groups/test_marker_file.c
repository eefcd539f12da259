#include "test.h"

#include "groups/metrics/marker_file.h"

#include <math.h>

static struct marker_results results;
static struct error err;

static int parse(const char *text)
{
    return marker_file_parse(&results, "file", text, strlen(text), &err);
}

static const char *const likwids[] = {
    "2 1 1\n0:foo-0\n0 0 0 0 0.000000e+00 2 0 0 \n0 0 1 3 1.790148e-02 2 1.808425e+07 -nan \n",
    "\xef\xbb\xbf"
    "2 1 1\r\n\r\n0:foo-0\r\n0\t0 1 3 1.790148e-02 2 1.808425e+07 NaN",
};

START_TEST(reads_likwids_file)
{
    ck_assert_int_eq(parse(likwids[_i]), 0);
    ck_assert_uint_eq(results.regions.count, 1);

    const struct marker_region *region = results.regions.items;
    const struct marker_column *column = region->columns.items;
    ck_assert_str_eq(region->tag, "foo");
    ck_assert(region->columns.count == 1 && column->cpu == 1 && column->calls == 3);
    ck_assert(column->seconds == 0.01790148 && column->events[0] == 18084250);
    ck_assert(isnan(column->events[1]));
    arena_free(&results.arena);
}
END_TEST

START_TEST(tags_and_digits_survive)
{
    static const char *const tags[] = { "foo", "foobar",  "foo-0",  "",   " a, b ", "a\nb\r\n",
                                        "1:2", "\\x0a\\", "\\\\\n", "%s", "\xff",   "cpu-seconds" };
    struct marker_results written = { .marked_cpu_seconds = 1.25, .for_tool = true };
    const struct marker_column column = { 7, 1ULL << 40, 0.1, (double[]){ 0x1p53 - 1 } };
    struct buffer text = { 0 };

    for (size_t i = 0; i < 2 * COUNT_OF(tags); i++)
        ck_assert_int_eq(marker_results_add(&written, tags[i / 2], i % 2, &column, 1, &err), 0);
    marker_file_format(&written, 1, 2, &text);
    ck_assert_int_eq(parse(text.data), 0);
    ck_assert_uint_eq(results.regions.count, 2 * COUNT_OF(tags));
    for (size_t i = 0; i < results.regions.count; i++) {
        const struct marker_column *read = results.regions.items[i].columns.items;

        ck_assert_str_eq(results.regions.items[i].tag, tags[i / 2]);
        ck_assert_int_eq(results.regions.items[i].set, i % 2);
        ck_assert(read->calls == 1ULL << 40 && read->seconds == 0.1 && *read->events == 0x1p53 - 1);
    }
    ck_assert(results.marked_cpu_seconds == 1.25);
    buffer_free(&text);
    arena_free(&written.arena);
    arena_free(&results.arena);
}
END_TEST

START_TEST(files_merge)
{
    struct buffer text = { 0 };

    ck_assert_int_eq(parse("2 1 1\n0:a-0\n0 0 4 1 2.5 1 10\n"), 0);
    ck_assert_int_eq(parse("2 2 1\n0:b-0\n1:a-0\n0 0 4 1 1 1 1\n1 0 4 2 2 1 5\n1 0 3 1 1 1 7\n"),
                     0);
    marker_file_format(&results, 2, 1, &text);
    ck_assert_str_eq(text.data,
                     "2 2 1\n0:a-0\n1:b-0\n0 0 4 3 2.5 1 15\n0 0 3 1 1 1 7\n1 0 4 1 1 1 1\n");
    buffer_free(&text);
    arena_free(&results.arena);
}
END_TEST

/* Two calls of 2 s overlap by 1 s. The first alone reads the energy, at 100 W. */
START_TEST(overlaps_count_once_and_shared_events_keep_their_rate)
{
    static const char *const files[] = { "1 1 1\n0:a-0\nthread-seconds 2 2 2\n0 0 0 1 2 2 10 200\n",
                                         "1 1 1\n0:a-0\nthread-seconds 1 0 2\n0 0 0 1 2 2 20 0\n" };
    struct metric own = { 0 }, shared = { .shared = true };
    struct group group = { .events = { (struct metric *[]){ &own, &shared }, 2 } };

    results.groups = (struct groups){ (struct group *[]){ &group }, 1 };
    ck_assert_int_eq(parse(files[_i]), 0);
    ck_assert_int_eq(parse(files[!_i]), 0);

    const struct marker_column *column = results.regions.items->columns.items;
    ck_assert(column->seconds == 3 && column->events[0] == 30 && column->events[1] == 300);
    arena_free(&results.arena);
    results = (struct marker_results){ 0 };
}
END_TEST

static const struct {
    const char *text, *message;
} broken[] = {
    { "\n", "file: the file is empty" },
    { "hello\n", "file: line 1: the line should read \"CPUS REGIONS SETS\"" },
    { "1 1 1\nthread-seconds 1 -1 1\n", "line 2: the line should read \"thread-seconds ADDED" },
    { "1 1 1\n0:a\n", "line 2: the line should read \"REGION:TAG-SET\"" },
    { "1 1 1\n0:a-0\n1 0 0 1 1 0\n", "line 3: no earlier line names the region 1" },
    { "1 1 1\n0:a-0\n0 0 4096 1 1 0\n", "line 3: the line should read \"REGION SET CPU" },
    { "1 1 1\n0:a-0\n0 0 0 1 1,5 0\n", "line 3: the line should read \"REGION SET CPU" },
    { "1 1 1\n0:a-0\n0 0 0 1 1 2 5", "line 3: the line should end with 2 numbers" },
    { "1 1 1\n0:a-0\n0 0 0 1 1 1 5\n0 0 1 1 1 0\n", "has 0 events here, and 1 elsewhere" },
};

START_TEST(refuses_a_broken_file)
{
    ck_assert_int_lt(parse(broken[_i].text), 0);
    ASSERT_CONTAINS(err.message, broken[_i].message);
    arena_free(&results.arena);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_ROWS(tests, reads_likwids_file, likwids);
    tcase_add_test(tests, tags_and_digits_survive);
    tcase_add_test(tests, files_merge);
    tcase_add_loop_test(tests, overlaps_count_once_and_shared_events_keep_their_rate, 0, 2);
    ADD_ROWS(tests, refuses_a_broken_file, broken);
}
