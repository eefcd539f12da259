/* Root's preparation of a folder for the user that it is about to become. */
#pragma once

#include "common/error.h"

#include <sys/types.h>

struct own_files {
    bool (*test)(const char *name); /* whether the folder's writer makes files of this name */
    /* Optional, for a large folder: a file that every writer replaces. It changes hands last, so if
     * the user has it and the folder, the folder need not be listed. */
    const char *witness;
};

/* Makes the folder if need be, and gives the user the writer's files. The folder itself changes
 * hands only if it holds nothing else. Follows no link, in the absolute path or below it. Gives
 * -ETIMEDOUT for a disk that hangs. Call it before any thread starts. */
int folder_hand_over(const char *folder, const struct own_files *own, uid_t uid, gid_t gid,
                     int64_t patience_ns, struct error *err);
