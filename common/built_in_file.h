/* A text file that cmake/embed.cmake has compiled in. */
#pragma once

#include <stddef.h>

/* A table of them is sorted by path, and closed by a NULL path. */
struct built_in_file {
    const char *path, *text;
};
