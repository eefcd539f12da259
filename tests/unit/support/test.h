#pragma once

#include <check.h>
#include <string.h>

#define ADD_ROWS(tests, test, rows)                                                                \
    tcase_add_loop_test(tests, test, 0, (int)(sizeof(rows) / sizeof((rows)[0])))

#define ASSERT_CONTAINS(text, part)                                                                \
    ck_assert_msg(strstr(text, part), "\"%s\" lacks \"%s\"", text, part)

/* Defined by each test file. */
void add_tests(TCase *tests);
