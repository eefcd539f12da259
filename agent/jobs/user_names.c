#include "agent/jobs/user_names.h"

#include "collectors/cgroup/job_cgroups.h"
#include "common/os/worker.h"

#include <pwd.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

/* With fewer slots than jobs, unknown users would push each other out, and be asked for again in
 * every rotation. */
enum { SLOTS = MAX_JOBS, RECORD_BYTES = 16 * 1024 };
#define NAME_LASTS_NS (3600 * NS_PER_S)
#define FAILURE_LASTS_NS (60 * NS_PER_S)

/* A slot is the thread's while it is ASKED, and otherwise the caller's, so there is no lock. */
enum slot_state { FREE, ASKED, ANSWERED };

struct name_slot {
    _Atomic enum slot_state state;
    uid_t uid;
    int64_t asked_ns;
    char name[USER_NAME_SIZE];
};

struct user_names {
    struct name_slot slots[SLOTS];
    atomic_bool stopping;
    struct worker *worker;
};

static void answer(struct name_slot *slot)
{
    char record[RECORD_BYTES];
    struct passwd entry, *found = NULL;

    getpwuid_r(slot->uid, &entry, record, sizeof record, &found);
    snprintf(slot->name, sizeof slot->name, "%s", found ? found->pw_name : "");
    slot->state = ANSWERED;
}

static void answer_questions(void *context)
{
    struct user_names *names = context;

    for (size_t i = 0; i < SLOTS && !names->stopping; i++)
        if (names->slots[i].state == ASKED)
            answer(&names->slots[i]);
}

struct user_names *user_names_new(void)
{
    return calloc(1, sizeof(struct user_names));
}

/* A look-up that hangs keeps its memory, and does not hold up the agent's exit. */
void user_names_free(struct user_names *names)
{
    if (!names)
        return;
    names->stopping = true;
    if (worker_finish(names->worker, worker_deadline(2 * NS_PER_S)))
        free(names);
}

static void ask(struct user_names *names, struct name_slot *slot, uid_t uid, int64_t now_ns)
{
    static const struct worker_ops ops = { "hpmon-names", answer_questions };
    struct error unused; /* the next question tries again */

    if (!names->worker && worker_start_untimed(&ops, names, &names->worker, &unused))
        return;
    slot->uid = uid;
    slot->asked_ns = now_ns;
    slot->state = ASKED;
    worker_nudge(names->worker);
}

/* The uid's own, else a free one, else the oldest answer. NULL if all are waiting. */
static struct name_slot *slot_for(struct user_names *names, uid_t uid)
{
    struct name_slot *oldest = NULL;

    for (struct name_slot *slot = names->slots; slot < names->slots + SLOTS; slot++) {
        enum slot_state state = slot->state;

        if (state == FREE || slot->uid == uid)
            return slot;
        if (state == ANSWERED && (!oldest || slot->asked_ns < oldest->asked_ns))
            oldest = slot;
    }
    return oldest;
}

const char *user_names_get(struct user_names *names, uid_t uid, int64_t now_ns)
{
    struct name_slot *slot = slot_for(names, uid);

    if (!slot || slot->state == ASKED)
        return NULL;

    bool is_known = slot->state == ANSWERED && slot->uid == uid;
    if (is_known && now_ns - slot->asked_ns < (*slot->name ? NAME_LASTS_NS : FAILURE_LASTS_NS))
        return *slot->name ? slot->name : NULL;
    ask(names, slot, uid, now_ns);
    return NULL;
}

bool user_names_lack(struct user_names *names, uid_t uid)
{
    const struct name_slot *slot = slot_for(names, uid);

    return slot && slot->state == ANSWERED && slot->uid == uid && !*slot->name;
}
