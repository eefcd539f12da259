/* Perf events. Functions return -errno on failure, and run under the lock in syscalls.c. */
#ifndef SIMNODE_EVENTS_H
#define SIMNODE_EVENTS_H

#include "shim.h"

enum { ANY_CPU = -1, NO_TASK = -1 };

enum event_state { EVENT_ERROR, EVENT_OFF, EVENT_ON };

/* The arguments of perf_event_open. */
struct open_request {
    const struct perf_event_attr *attr;
    int pid, cpu, group_fd;
    unsigned long flags;
};

struct event {
    struct perf_event_attr attr;
    const struct pmu *pmu;
    uint64_t id;
    uint64_t config;               /* raw, also for a generic event */
    uint64_t counters, rule_flags; /* from its constraint */
    int cpu;                       /* after the move to its PMU's own CPU, or ANY_CPU */
    int task;                      /* or NO_TASK */
    enum event_state state;

    struct event *leader, *sibling; /* the group, leader first */
    struct event *next_leader;      /* of the same cpu */
    double share;                   /* of a leader: the part of the time that it holds counters */

    int runs_on;         /* the CPU whose work it sees */
    uint64_t moves_seen; /* of state->moves */
    struct rate rate;    /* on that CPU */
    struct instant counted_until;
    double enabled_ns, running_ns, count;
    double in_register, saved; /* top-down: since the last clearing, and at the last stop */
};

static inline bool event_enabled(const struct event *event)
{
    return event->state == EVENT_ON && event->leader->state == EVENT_ON;
}

static inline bool rule_matches(const struct rule *rule, uint64_t config)
{
    return (config & rule->mask) == rule->match;
}

#pragma GCC visibility push(hidden)

/* events.c: the system calls. event_of() needs no lock, and is NULL for other descriptors. */
struct event *event_of(int fd);
long event_open(const struct open_request *request);
long event_read(struct event *event, void *buffer, size_t size);
long event_ioctl(struct event *event, unsigned request, unsigned long argument);
void event_close(int fd);

/* validate.c: fills in a zeroed event, or refuses it as the kernel would. */
int event_validate(struct event *event, const struct open_request *request);

/* counting.c */
void counting_start(struct event *event, struct instant now);
void counting_advance(struct event *leader, struct instant now);
/* Writes the names of what the event counts, joined by '+'; nothing if the model lacks it. */
void counting_describe(const struct event *event, char *text, size_t size);

/* topdown.c: adds the group's shares to their counts. A read of a running group clears the
 * registers; a stop saves them, and the count goes on from those 8 bits. */
void topdown_update(struct event *leader, bool clear);

/* schedule.c */
/* The first constraint that matches `config`, or NULL. */
const struct rule *constraint_of(const struct pmu *pmu, uint64_t config);
/* The PMU whose counters the group takes, or NULL. */
const struct pmu *group_hardware(const struct event *leader);
bool group_has_room(const struct event *leader, const struct event *newcomer);
bool schedule_is_empty(int cpu);
void schedule_add(struct event *leader);
void schedule_remove(struct event *leader);
/* Shares out `hardware` anew among the groups on the CPU (or else the task) of `changed`. */
void schedule_update(const struct pmu *hardware, const struct event *changed, struct instant now);

/* log.c */
void log_open(const struct event *event, const struct open_request *request, const char *counts,
              int result);

#pragma GCC visibility pop

#endif
