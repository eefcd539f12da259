/* Loads the board from the file that $X86VM_BOARD names, before QEMU starts. */
#include "shim.h"

#include <stdio.h>
#include <stdlib.h>

enum { EXIT_RIG_FAILED = 125 };

struct board board;

void fail(const char *what, const char *detail)
{
    fprintf(stderr, "x86vm: %s: %s\n", what, detail);
    exit(EXIT_RIG_FAILED);
}

/* Each array follows its length. */
static void *read_array(FILE *file, size_t size, size_t *count)
{
    void *array = fread(count, sizeof *count, 1, file) ? calloc(*count, size) : NULL;

    if (!array || fread(array, size, *count, file) != *count)
        fail("cannot read the board", "the file is short");
    return array;
}

__attribute__((constructor)) static void start(void)
{
    const char *path = getenv("X86VM_BOARD");
    FILE *file = path ? fopen(path, "rb") : NULL;

    if (!file)
        fail("cannot read the board", "X86VM_BOARD names no file");
    board.words = read_array(file, sizeof *board.words, &board.word_count);
    board.rules = read_array(file, sizeof *board.rules, &board.rule_count);
    board.counters = read_array(file, sizeof *board.counters, &board.counter_count);
    board.registers = read_array(file, sizeof *board.registers, &board.register_count);
    board.leaves = read_array(file, sizeof *board.leaves, &board.leaf_count);
    fclose(file);

    counters_start();
    instructions_attach();
    devices_attach();
}
