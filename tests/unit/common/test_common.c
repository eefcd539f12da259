#include "test.h"

#include "common/cpuset.h"
#include "common/nearest.h"
#include "common/snapshot/snapshot.h"
#include "common/text.h"

static const struct {
    const char *text;
    int64_t ns; /* -1: refused */
} durations[] = {
    { "10s", 10000000000 }, { "0.25s", 250000000 }, { "1400ms", 1400000000 },
    { "2m", 120000000000 }, { "5 S", 5000000000 },  { "10", -1 },
    { "-1s", -1 },          { "1e3s", -1 },         { "s", -1 },
    { "1.2.3s", -1 },       { "0x10s", -1 },        { "99999d", -1 },
};

START_TEST(reads_durations)
{
    struct error err;
    int64_t ns = -1;

    ck_assert_int_eq(text_to_duration(durations[_i].text, &ns, &err) == 0, durations[_i].ns >= 0);
    ck_assert_int_eq(ns, durations[_i].ns);
}
END_TEST

static const char *const two_lines[] = { "a b\n\nc\n",
                                         "\xef\xbb\xbf"
                                         "a b\r\n\r\nc\r\n",
                                         "a b \t\r\rc" };

START_TEST(line_endings_and_a_bom_make_no_difference)
{
    struct arena arena = { 0 };
    struct lines lines;
    struct error err;

    ck_assert_int_eq(lines_open(&lines, &arena, two_lines[_i], strlen(two_lines[_i]), &err), 0);
    ck_assert_str_eq(lines_next(&lines), "a b");
    ck_assert_str_eq(lines_next(&lines), "");
    ck_assert_str_eq(lines_next(&lines), "c");
    ck_assert_int_eq(lines.number, 3);
    ck_assert_ptr_null(lines_next(&lines));
    arena_free(&arena);
}
END_TEST

static const struct {
    const char *text, *formatted; /* NULL: refused */
} cpu_lists[] = {
    { "0-3,8\n", "0-3,8" },
    { "5,4, 63-64", "4-5,63-64" },
    { "", "" },
    { "4095", "4095" },
    { "4096", NULL },
    { "3-1", NULL },
    { "1,", NULL },
    { "1-", NULL },
};

START_TEST(reads_and_writes_cpu_lists)
{
    struct buffer text = { 0 };
    struct cpuset set;

    ck_assert_int_eq(cpuset_parse(&set, cpu_lists[_i].text), cpu_lists[_i].formatted != NULL);
    cpuset_format(&set, &text);
    if (cpu_lists[_i].formatted)
        ck_assert_str_eq(buffer_text(&text), cpu_lists[_i].formatted);
    buffer_free(&text);
}
END_TEST

static const struct {
    const char *typed, *remedy;
} typos[] = {
    { "flops_dp", "did you mean FLOPS_DP?" },
    { "FLOPS", "did you mean FLOPS_DP or FLOPS_SP?" },
    { "BARNCH", "did you mean BRANCH?" },
    { "WEATHER", "" },
};

START_TEST(suggests_the_nearest_names)
{
    static const char *const valid[] = { "BRANCH", "FLOPS_DP", "FLOPS_SP", "MEM" };
    struct nearest nearest = { .typed = typos[_i].typed };
    struct error err = { .code = ENOENT };

    for (size_t i = 0; i < COUNT_OF(valid); i++)
        nearest_offer(&nearest, valid[i]);
    nearest_suggest(&nearest, &err);
    ck_assert_str_eq(err.remedy, typos[_i].remedy);
}
END_TEST

START_TEST(a_layout_refuses_a_second_series_of_one_name)
{
    struct layout *layout = layout_new(&(struct label){ "cluster", "alpha" }, 1);
    const struct family power = { "socket", "power_watts", "Power." };
    const struct family same_name = { "socket_power", "watts", "Power." };
    const struct label first = { "socket", "0" }, second = { "socket", "1" };

    ck_assert_int_eq(layout_add(layout, &power, &first, 1), 0);
    ck_assert_int_eq(layout_add(layout, &power, &second, 1), 1);
    ck_assert_int_eq(layout_add(layout, &power, &first, 1), -EEXIST);
    ck_assert_int_eq(layout_add(layout, &same_name, &first, 1), -EEXIST);
    ck_assert_int_eq(layout->series.items[0].next_in_family, 1);
    ck_assert_str_eq(layout->series.items[1].subject->labels[0].key, "cluster");
    layout_release(layout);
}
END_TEST

START_TEST(a_local_buffer_moves_to_the_heap_when_it_is_full)
{
    struct buffer text = LOCAL_BUFFER(4);
    const char *local = text.data;

    buffer_add(&text, "abc");
    ck_assert_ptr_eq(text.data, local);
    buffer_add(&text, "d");
    ck_assert_ptr_ne(text.data, local);
    ck_assert_str_eq(text.data, "abcd");
    buffer_free(&text);
}
END_TEST

START_TEST(a_freed_arena_gives_zeroes_again)
{
    static const char zeroes[100000];
    struct arena arena = { 0 };

    for (int round = 0; round < 3; round++) {
        for (size_t bytes = 1; bytes <= sizeof zeroes; bytes *= 10) {
            char *memory = arena_array(&arena, bytes, 1);

            ck_assert(!memcmp(memory, zeroes, bytes));
            memset(memory, 'x', bytes);
        }
        arena_free(&arena);
    }
}
END_TEST

START_TEST(names_sort_by_their_numbers)
{
    enum { PRIME = 7919 }; /* so that its multiples are a shuffle */
    struct arena arena = { 0 };
    struct names names = { 0 };

    for (int i = 0; i < _i; i++)
        ck_assert(VECTOR_ADD(&arena, &names, arena_printf(&arena, "imc_%d", (i + 1) * PRIME % _i)));
    names_sort(&names);
    for (int i = 0; i < _i; i++)
        ck_assert_str_eq(names.items[i], arena_printf(&arena, "imc_%d", i));
    arena_free(&arena);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_ROWS(tests, reads_durations, durations);
    ADD_ROWS(tests, line_endings_and_a_bom_make_no_difference, two_lines);
    ADD_ROWS(tests, reads_and_writes_cpu_lists, cpu_lists);
    ADD_ROWS(tests, suggests_the_nearest_names, typos);
    tcase_add_test(tests, a_layout_refuses_a_second_series_of_one_name);
    tcase_add_test(tests, a_local_buffer_moves_to_the_heap_when_it_is_full);
    tcase_add_test(tests, a_freed_arena_gives_zeroes_again);
    tcase_add_loop_test(tests, names_sort_by_their_numbers, 0, 6);
    tcase_add_loop_test(tests, names_sort_by_their_numbers, 1000, 1001);
}
