/* Remembers the site's group and CPU files as they were first read. A plan that is made again
 * because the machine changed then uses the same ones: only a reload picks up an edit. */
#pragma once

#include "common/map.h"
#include "common/os/system_ops.h"

struct file_cache {
    struct system_ops os; /* has only read_file and list_folder */

    /* Private. */
    const struct system_ops *real;
    struct arena arena;
    struct map files, folders;
};

struct file_cache *file_cache_new(const struct system_ops *real); /* NULL when memory runs out */
void file_cache_free(struct file_cache *memory);                  /* accepts NULL */
