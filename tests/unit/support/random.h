/* Repeatable chance for property tests, which take the index of Check's loop as their seed. */
#pragma once

#include <stdlib.h>

/* POSIX fixes the sequence, so a seed means the same case on every machine. */
static inline void random_seed(int seed)
{
    srand48(seed);
}

static inline int random_below(int limit)
{
    return (int)(drand48() * limit);
}

#define RANDOM_ITEM(array) ((array)[random_below((int)(sizeof(array) / sizeof((array)[0])))])
