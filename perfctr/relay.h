/* Gets from the agent the sockets' counts that the kernel denies this user. The agent has them in
 * windows of its own choosing. Only those that lie wholly within a set's turn are used. */
#pragma once

#include "common/os/agent_loan.h"
#include "groups/counting/relay_message.h"
#include "groups/counting/session.h"

/* One set's part. Zeroed means that it gets nothing from the agent. */
struct relayed {
    VECTOR(struct relayed_count) counts;
    const struct group *group;
    struct session *session;
    int64_t turn_start_ns, turn_end_ns; /* the end is INT64_MAX during a turn */
    int64_t last_id;
    int64_t on_ns, covered_ns;         /* since the counts were cleared */
    int64_t all_on_ns, all_covered_ns; /* of the whole run */
};

/* Zeroed means that the agent has not been asked. */
struct relay {
    const struct system_ops *os;
    const char *path;
    struct relay_message offer; /* its first answer */
    struct error problem;       /* why the latest request failed; code 0 if it did not */
    int64_t due_ns;
};

/* Makes a set's plan anew if the agent has counts that it was denied. Any denial that remains then
 * says why the agent is of no help. A missing agent is no error. */
int relay_amend_plan(struct relay *relay, const struct agent_loan *loan, struct plan **plan,
                     struct error *err);
/* For a session of such a plan. */
int relay_attach(struct relayed *relayed, const struct plan *plan, struct session *session,
                 struct error *err);
void relay_close(struct relay *relay);

void relay_begin_turn(struct relay *relay, struct relayed *relayed, bool clear);
/* Call it during a turn, and again by the monotonic time that it returns. */
int64_t relay_poll(struct relay *relay, struct relayed *relayed);
/* Puts the counts into the session's. */
void relay_end_turn(struct relay *relay, struct relayed *relayed);

bool relay_feeds(const struct variant *variant);
/* Says where the set's numbers came from, and how much of its time they cover. */
void relay_credit(const struct relayed *relayed);
