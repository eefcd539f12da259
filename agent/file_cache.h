/* Remembers the site's group and CPU files as they were first read. A plan that is made again
 * because the machine changed then uses the same ones: only a reload picks up an edit. */
#pragma once

#include "common/map.h"
#include "common/os/system_ops.h"

struct file_memory {
    struct host host; /* has only read_file and list_folder */

    /* Private. */
    const struct host *real;
    struct arena arena;
    struct map files, folders;
};

struct file_memory *file_memory_new(const struct host *real); /* NULL when memory runs out */
void file_memory_free(struct file_memory *memory);            /* accepts NULL */
