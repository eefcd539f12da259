/* Root's preparation of a spool for the user that it is about to become. */
#pragma once

#include "common/error.h"

#include <sys/types.h>

/* Makes the folder if need be, and gives the user its records. The folder itself changes hands
 * only if it holds nothing else. Follows no link, in the absolute path or below it. */
int spool_hand_over(const char *folder, uid_t uid, gid_t gid, struct error *err);
