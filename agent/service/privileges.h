/* Gives up what measuring does not need. */
#pragma once

#include "common/error.h"
#include "common/os/system_ops.h"

struct account {
    uid_t uid;
    gid_t gid;
};

int privileges_find_user(const char *user, struct account *account, struct error *err);
/* Sets no_new_privs. Root also becomes the user, unless that is NULL, and keeps one capability.
 * Call it before any thread starts, since capabilities belong to threads. Exit after a failure. */
int privileges_drop(const struct system_ops *os, const char *user, struct error *err);
