#include "collectors/cpu/expression.h"
#include "test.h"

#include <stdlib.h>

#define ALL "0-15"
/* Two sockets of four cores; the sibling of CPU c is c + 8. */
#define NODE "pack:2 [numa] l3:1 core:4 pu:2(indexes=0,8,1,9,2,10,3,11,4,12,5,13,6,14,7,15)"

struct row {
    const char *allowed, *text;
    const char *cpus;      /* empty for an error */
    const char *complaint; /* a part of the error or of the first warning */
    bool wrap_long_lists;
};

static const struct row rows[] = {
    /* Plain lists. */
    { ALL, "0,2,4-6", "0,2,4,5,6" },
    { ALL, "5-3", "5,4,3" },
    { ALL, "2-0", "2,1,0" },
    { ALL, "14-17", "14,15", "CPU 16 not in domain N." },
    { ALL, "0,x", "0", "\"x\" is neither" },
    { ALL, "1,1", "1,1" },
    { ALL, "0-6:2", "", "neither" },
    { ALL, "s0:0", "", "capitals" },
    { ALL, "0-", "", "neither" },
    /* Domains, bare and indexed. */
    { ALL, "N", "0,8,1,9,2,10,3,11,4,12,5,13,6,14,7,15" },
    { ALL, "E:N", "0,8,1,9,2,10,3,11,4,12,5,13,6,14,7,15" },
    { ALL, "S:balanced", "0,8,1,9,2,10,3,11,4,12,5,13,6,14,7,15" },
    { ALL, "S:cbalanced", "0,8,1,9,2,10,3,11,4,12,5,13,6,14,7,15" },
    { ALL, "S0@S1", "0,8,1,9,2,10,3,11,4,12,5,13,6,14,7,15" },
    { ALL, "S1", "4,12,5,13,6,14,7,15" },
    { ALL, "M1", "4,12,5,13,6,14,7,15" },
    { ALL, "D1", "4,12,5,13,6,14,7,15" },
    { ALL, "N:0-3", "0,1,2,3" },
    { ALL, "S0:0-3", "0,1,2,3" },
    { ALL, "N:6-9", "6,7,8,9" },
    { ALL, "S1:0-3", "4,5,6,7" },
    { ALL, "S1:0-7", "4,5,6,7,12,13,14,15" },
    { ALL, "S1:scatter", "4,5,6,7,12,13,14,15" },
    { ALL, "S1:4,5", "12,13" },
    { ALL, "S1:3-0", "7,6,5,4" },
    { ALL, "L:S1:0-2", "4,5,6" },
    { ALL, "M1:0-1", "4,5" },
    { ALL, "C1:0", "4" },
    { ALL, "D1:1", "5" },
    { ALL, "S0:9", "1", "wraps around" },
    { ALL, "S0:0-8", "", "asks for 9 CPUs" },
    { ALL, "S2", "", "the last is S1" },
    { ALL, "S:0", "", "not a domain" },
    { ALL, "L:0-2", "", "not a domain" },
    { ALL, "G0", "", "not a domain" },
    { ALL, "S0:", "", "neither" },
    /* Chunks. */
    { ALL, "E:N:4", "0,8,1,9" },
    { ALL, "E:N:4:1:2", "0,1,2,3" },
    { ALL, "E:N:8:1:2", "0,1,2,3,4,5,6,7" },
    { ALL, "E:N:4:2:4", "0,8,2,10" },
    { ALL, "E:S1:4:1:2", "4,5,6,7" },
    { ALL, "E:S0:4:1:2:1", "8,9,10,11" },
    { ALL, "E:S0:4:3:6", "0,8,1,3" },
    { ALL, "E:S0:6:1:2", "0,1,2,3,0,1" },
    { ALL, "E:N:6:2:8", "0,8,4,12,0,8" },
    { ALL, "E:S0:10", "0,8,1,9,2,10,3,11,0,8" },
    { ALL, "E:S0", "0,8,1,9,2,10,3,11" },
    { ALL, "E:N:3:1:0", "0,0,0" },
    { ALL, "E:N:17", "0,8,1,9,2,10,3,11,4,12,5,13,6,14,7,15", "only 16" },
    { ALL, "E:N:4:2", "", "none of the forms" },
    { ALL, "E:N:1:1:1:1:1", "", "none of the forms" },
    { ALL, "E:N:0", "", "not a number from 1" },
    { ALL, "E:N:4:0:1", "", "not a number from 1" },
    { ALL, "E:S0:1:1:1:8", "", "offset" },
    /* Policies. */
    { ALL, "S:scatter", "0,4,1,5,2,6,3,7,8,12,9,13,10,14,11,15" },
    { ALL, "M:scatter", "0,4,1,5,2,6,3,7,8,12,9,13,10,14,11,15" },
    { ALL, "C:scatter", "0,4,1,5,2,6,3,7,8,12,9,13,10,14,11,15" },
    { ALL, "S:scatter:5", "0,4,1,5,2" },
    { ALL, "N:scatter", "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15" },
    { ALL, "S:balanced:4", "0,8,4,12" },
    { ALL, "S:balanced:5", "0,8,1,4,12" },
    { ALL, "S:cbalanced:4", "0,1,4,5" },
    { ALL, "S:cbalanced:5", "0,1,2,4,5" },
    { ALL, "S:cbalanced:8", "0,1,2,3,4,5,6,7" },
    { ALL, "S:cbalanced:10", "0,8,1,2,3,4,12,5,6,7" },
    { ALL, "S:cbalanced:11", "0,8,1,9,2,3,4,12,5,6,7" },
    { ALL, "S:cbalanced:12", "0,8,1,9,2,3,4,12,5,13,6,7" },
    { ALL, "scatter", "", "neither" },
    { ALL, "X:scatter", "", "not a domain" },
    { ALL, "X:balanced", "", "not a domain" },
    /* Several parts. */
    { ALL, "S0:0-1@S1:0-1", "0,1,4,5" },
    { ALL, "S0:0@E:S1:2@3", "0,4,12,3" },
    { ALL, "S0:0@S9:0", "0", "no domain S9" },
    { ALL, "S0@N", "0,8,1,9,2,10,3,11,0,8,1,9,2,10,3,11,4,12,5,13,6,14,7,15" },
    /* Limits. */
    { ALL, "0-4000,0-4000", "", "at most 4096 CPUs" },
    { ALL, "99999999999999999999", "", "up to 4096" },
    /* Restricted. */
    { "2-5,10-13", "0", "2" },
    { "2-5,10-13", "0-3", "2,3,4,5" },
    { "2-5,10-13", "N:0-3", "2,3,4,5" },
    { "2-5,10-13", "E:N:4:1:2", "2,3,4,5" },
    { "2-5,10-13", "2,3", "4,5" },
    { "2-5,10-13", "4-7", "10,11,12,13" },
    { "2-5,10-13", "10", "4", "wraps around" },
    { "2-5,10-13", "0-8", "", "only 8" },
    { "2-5,10-13", "N", "2,10,3,11,4,12,5,13" },
    { "2-5,10-13", "S0", "2,10,3,11" },
    { "2-5,10-13", "E:N:4", "2,10,3,11" },
    { "2-5,10-13", "M0", "2,3,10,11" },
    { "2-5,10-13", "S0:0-1", "2,3" },
    { "2-5,10-13", "S1:0", "4" },
    { "2-5,10-13", "S:scatter", "2,4,3,5,10,12,11,13" },
    { "2-5,10-13", "S:balanced:4", "2,10,4,12" },
    { "4-7", "0", "4" },
    { "4-7", "S1:0", "4" },
    { "4-7", "S0", "", "has no CPU" },
    { "4-7", "S0:0", "", "has no CPU" },
    { "4-7", "S0:scatter", "", "has no CPU" },
    { "4-7", "S:scatter", "4,5,6,7" },
    { "2-6", "S:scatter", "2,4,3,5,6" },
    { "2-6", "S:balanced", "2,3,4,5,6" },
    /* Long lists that may wrap, and nothing at all. */
    { ALL, "S0:0-9", "0,1,2,3,8,9,10,11,0,1", "wraps around", true },
    { "4-7", "S0:0", "", "has no CPU", true },
    { ALL, "", "", "neither" },
};

static void check_row(const char *node, const struct row *row)
{
    struct arena arena = { 0 };
    struct buffer cpus = { 0 };
    struct error err = { 0 };
    struct topology topology;
    struct cpu_choice choice;

    setenv("HWLOC_SYNTHETIC", node, 1);
    ck_assert_int_eq(topology_load(&topology, &arena, &err), 0);

    struct cpu_scope scope = { .online = topology.cpus };
    ck_assert(cpuset_parse(&scope.allowed, row->allowed));
    if (cpu_expression_needs_topology(row->text, &scope))
        scope.topology = &topology;

    int rc = cpu_expression_evaluate(row->text, &scope, row->wrap_long_lists, &choice, &err);
    if (!rc)
        cpus_join(choice.chosen.cpus, choice.chosen.count, ",", &cpus);
    ck_assert_str_eq(buffer_text(&cpus), row->cpus);
    ck_assert_int_eq(rc != 0, !*row->cpus);
    ck_assert_int_eq(rc || choice.warning_count, row->complaint != NULL);
    if (row->complaint)
        ASSERT_CONTAINS(rc ? err.message : choice.warnings[0], row->complaint);
    buffer_free(&cpus);
    arena_free(&arena);
}

START_TEST(chooses_cpus)
{
    check_row(NODE, &rows[_i]);
}
END_TEST

START_TEST(a_selector_is_an_exact_tag)
{
    check_row("pack:12 core:1 pu:1", &(struct row){ "0-11", "S1:scatter", "1" });
}
END_TEST

START_TEST(memory_nodes_count_in_the_order_of_the_kernel)
{
    check_row("pack:2 [numa(indexes=1,0)] core:2 pu:1", &(struct row){ "0-3", "M0", "2,3" });
}
END_TEST

START_TEST(a_plain_list_needs_no_topology)
{
    struct cpu_scope scope = { 0 };

    ck_assert(cpuset_parse(&scope.online, ALL));
    scope.allowed = scope.online;
    ck_assert(!cpu_expression_needs_topology("0,4-7@9", &scope));
}
END_TEST

START_TEST(a_long_text_is_refused)
{
    static char text[MAX_CPU_EXPRESSION_BYTES + 2];

    memset(text, '0', sizeof text - 1);
    check_row(NODE, &(struct row){ ALL, text, "", "at most 32768 characters" });
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_ROWS(tests, chooses_cpus, rows);
    tcase_add_test(tests, a_selector_is_an_exact_tag);
    tcase_add_test(tests, memory_nodes_count_in_the_order_of_the_kernel);
    tcase_add_test(tests, a_plain_list_needs_no_topology);
    tcase_add_test(tests, a_long_text_is_refused);
}
