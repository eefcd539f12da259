#include "exporters/http/local_users.h"

#include "common/os/worker.h"
#include "common/text.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { SLOTS = 64, NOBODY = 65534, MAX_FILE_BYTES = 1 << 20 };

/* A verdict is renewed in the background. While the name service hangs, it holds for a time. */
#define RENEW_AFTER_NS (30 * NS_PER_S)
#define VERDICT_LASTS_NS (600 * NS_PER_S)

/* With a copy of the rules, since it may outlive them. */
struct look_up {
    uid_t uid;
    struct names names, groups;
    struct arena arena;
    enum user_verdict verdict;
};

struct user_slot {
    bool is_taken;
    uid_t uid;
    int64_t asked_ns;
    enum user_verdict verdict;
    struct worker *worker; /* while there is one, the slot stays this uid's */
    struct look_up *look_up;
};

struct local_users {
    uid_t last_system_uid, starter_uid;
    struct names names, groups;
    struct arena arena;
    struct user_slot slots[SLOTS];
};

/* A group's record lists all of its members. Pages that stay untouched cost nothing. */
struct records {
    char user[16 * 1024], group[4 << 20];
    gid_t gids[NGROUPS_MAX];
};

/* A line of login.defs is a key, blanks, and a number as C writes it, perhaps in quotes. */
static unsigned long login_number(const char *text, const char *key, unsigned long otherwise)
{
    for (const char *line = text; *line; line += strcspn(line, "\n")) {
        line += strspn(line, " \t\r\n");

        const char *value = text_after(line, key);
        size_t blanks = value ? strspn(value, " \t\"") : 0;

        if (blanks && value[blanks] >= '0' && value[blanks] <= '9')
            otherwise = strtoul(value + blanks, NULL, 0);
    }
    return otherwise;
}

/* The defaults are useradd's. */
static uid_t find_last_system_uid(const struct system_ops *os)
{
    struct buffer file = { 0 };

    os->read_file(os, "/etc/login.defs", MAX_FILE_BYTES, &file);

    unsigned long first_user = login_number(buffer_text(&file), "UID_MIN", 1000);
    unsigned long last = login_number(buffer_text(&file), "SYS_UID_MAX", ULONG_MAX);

    buffer_free(&file);
    return first_user ? (uid_t)MIN(MIN(last, first_user - 1), NOBODY - 1) : 0;
}

/* Root, if the agent was not started through sudo. */
static uid_t find_starter(void)
{
    const char *text = getenv("SUDO_UID");
    uint64_t uid;

    return text && text_to_u64(text, 10, &uid) ? (uid_t)uid : 0;
}

/* A service with DynamicUser= has a uid that a person could have too, so the range proves nothing.
 * systemd keeps this file for as long as it lends the uid. */
static bool is_dynamic_user(uid_t uid)
{
    char path[64];

    snprintf(path, sizeof path, "/run/systemd/dynamic-uid/%u", uid);
    return !access(path, F_OK);
}

static bool is_served_by_uid(const struct local_users *users, uid_t uid)
{
    char number[16];

    snprintf(number, sizeof number, "%u", uid);
    return uid <= users->last_system_uid || uid == geteuid() || uid == users->starter_uid ||
           names_find(&users->names, number) >= 0 || is_dynamic_user(uid);
}

static bool is_in_a_group(const struct names *groups, const struct passwd *user,
                          struct records *records)
{
    int count = COUNT_OF(records->gids);

    if (getgrouplist(user->pw_name, user->pw_gid, records->gids, &count) < 0)
        return false;
    VECTOR_FOR_EACH(name, groups) {
        struct group entry, *group = NULL;

        getgrnam_r(*name, &entry, records->group, sizeof records->group, &group);
        for (int i = 0; group && i < count; i++)
            if (records->gids[i] == group->gr_gid)
                return true;
    }
    return false;
}

static void look_up_user(void *context)
{
    struct look_up *look_up = context;
    struct records *records = malloc(sizeof *records);
    struct passwd entry, *user = NULL;

    if (records)
        getpwuid_r(look_up->uid, &entry, records->user, sizeof records->user, &user);
    if (user && (names_find(&look_up->names, user->pw_name) >= 0 ||
                 is_in_a_group(&look_up->groups, user, records)))
        look_up->verdict = USER_SERVED;
    free(records);
}

static void free_look_up(void *look_up)
{
    arena_free(&((struct look_up *)look_up)->arena);
    free(look_up);
}

/* After a failure, the next renewal tries again. */
static void ask(const struct local_users *users, struct user_slot *slot, int64_t now_ns)
{
    static const struct worker_ops ops = { "hpmon-users", look_up_user, free_look_up };
    struct look_up *look_up = slot->look_up = malloc(sizeof *look_up);
    struct error unused;

    slot->asked_ns = now_ns;
    if (look_up) {
        *look_up = (struct look_up){ slot->uid, .verdict = USER_REFUSED };
        if (names_copy(&look_up->arena, &look_up->names, &users->names) &&
            names_copy(&look_up->arena, &look_up->groups, &users->groups) &&
            !worker_run(&ops, look_up, &slot->worker, &unused))
            return;
        free_look_up(look_up);
    }
    slot->verdict = USER_PENDING;
}

static void take_answers(struct local_users *users)
{
    for (struct user_slot *slot = users->slots; slot < users->slots + SLOTS; slot++)
        if (slot->worker && worker_is_idle(slot->worker)) {
            slot->verdict = slot->look_up->verdict;
            worker_stop(slot->worker);
            slot->worker = NULL;
        }
}

/* The uid's own, else a free one, else the oldest answer. NULL if all are waiting. */
static struct user_slot *slot_for(struct local_users *users, uid_t uid)
{
    struct user_slot *oldest = NULL;

    for (struct user_slot *slot = users->slots; slot < users->slots + SLOTS; slot++) {
        if (!slot->is_taken || slot->uid == uid)
            return slot;
        if (!slot->worker && (!oldest || slot->asked_ns < oldest->asked_ns))
            oldest = slot;
    }
    return oldest;
}

enum user_verdict local_users_judge(struct local_users *users, uid_t uid, int64_t now_ns)
{
    take_answers(users);
    if (is_served_by_uid(users, uid))
        return USER_SERVED;

    struct user_slot *slot = slot_for(users, uid);
    if (!slot)
        return USER_PENDING;

    bool is_new = !slot->is_taken || slot->uid != uid;
    bool has_lapsed = is_new || now_ns - slot->asked_ns > VERDICT_LASTS_NS;

    if (slot->worker)
        return has_lapsed ? USER_PENDING : slot->verdict;
    if (has_lapsed) {
        slot->is_taken = true;
        slot->uid = uid;
        slot->verdict = USER_PENDING;
    }
    if (has_lapsed || now_ns - slot->asked_ns > RENEW_AFTER_NS)
        ask(users, slot, now_ns);
    return slot->verdict;
}

struct local_users *local_users_new(const struct system_ops *os,
                                    const struct local_access *settings)
{
    struct local_users *users = calloc(1, sizeof *users);

    if (!users)
        return NULL;
    users->last_system_uid = find_last_system_uid(os);
    users->starter_uid = find_starter();
    if (names_copy(&users->arena, &users->names, &settings->users) &&
        names_copy(&users->arena, &users->groups, &settings->groups))
        return users;
    local_users_release(users);
    return NULL;
}

void local_users_release(struct local_users *users)
{
    if (!users)
        return;
    for (size_t i = 0; i < SLOTS; i++)
        worker_stop(users->slots[i].worker);
    arena_free(&users->arena);
    free(users);
}

static bool same_names(const struct names *a, const struct names *b)
{
    bool same = a->count == b->count;

    for (size_t i = 0; same && i < a->count; i++)
        same = !strcmp(a->items[i], b->items[i]);
    return same;
}

bool local_users_have_same_rules(const struct local_users *a, const struct local_users *b)
{
    return a->last_system_uid == b->last_system_uid && same_names(&a->names, &b->names) &&
           same_names(&a->groups, &b->groups);
}
