/* Users' names, looked up on a thread of their own: a directory server may take minutes to answer.
 * Use it from one thread. */
#pragma once

#include "common/base.h"

#include <sys/types.h>

enum { USER_NAME_SIZE = 256 };

struct user_names;

/* NULL when memory runs out. The thread starts with the first question. */
struct user_names *user_names_new(void);
void user_names_free(struct user_names *names); /* accepts NULL */

/* Never waits. NULL while there is no answer, or if the uid has no name: ask again later. The text
 * is valid until the next call. */
const char *user_names_get(struct user_names *names, uid_t uid, int64_t now_ns);
/* Whether the last answer for the uid was that it has no name. */
bool user_names_lack(struct user_names *names, uid_t uid);
