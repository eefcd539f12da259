/* Which users of this node may read the endpoint. Names and groups are looked up by
 * workers, since a directory server may take minutes to answer. Use from one thread at a time. */
#pragma once

#include "common/endpoints.h"
#include "common/os/system_ops.h"

enum user_verdict { USER_REFUSED, USER_SERVED, USER_PENDING };

struct local_users;

/* Reads /etc/login.defs, ignores `all`, and borrows nothing. NULL when memory runs out. */
struct local_users *local_users_new(const struct system_ops *os,
                                    const struct local_access *settings);
void local_users_release(struct local_users *users); /* accepts NULL, and waits for no look-up */
bool local_users_have_same_rules(const struct local_users *a, const struct local_users *b);

/* Never waits: ask again later if the verdict is pending. */
enum user_verdict local_users_judge(struct local_users *users, uid_t uid, int64_t now_ns);
