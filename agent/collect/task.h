/* The measuring thread's side of one collector, or of one of its instances: its health, its last
 * reading, and the worker that takes the readings. */
#pragma once

#include "collectors/collector.h"
#include "common/trouble.h"
#include "config/config.h"

/* In the order of their gravity. */
enum task_state {
    TASK_OFF,
    TASK_ABSENT,
    TASK_STARTING,
    TASK_OK,
    TASK_SUSPENDED,
    TASK_PAUSED,
    TASK_LATE,
    TASK_LOST,
    TASK_DENIED,
    TASK_FAILED,
};

/* A GPU's reading between the regular ones. */
struct task_cut {
    bool is_wanted, is_asked;
    int64_t wanted_ns, rests_until_ns;
};

struct task {
    const struct collector *collector;
    enum task_state state;
    struct error reason; /* for a fault */
    /* NULL without a reading. Valid from runner_collect() until the runner is next changed. */
    const struct collection *reading;
    void *identity; /* of an instance, as it was last known; zeroed before */
    /* Instances stay while their driver is closed, to show which are missed. */
    struct task *parent, *instances;
    int instance_count;

    /* The runner's. */
    struct task *follower; /* the next that shares its worker, which the first, the leader, holds */
    bool is_follower;
    struct worker *worker;
    struct worker_state *worker_state;
    struct collection *collection;
    enum { STEP_RESTING, STEP_DUE, STEP_PREPARING, STEP_ASKED } step;
    bool is_configured, is_installed, has_searched_libraries;
    bool is_prepared;          /* a driver is open, or a GPU has its baseline */
    unsigned rotations;        /* since its attempts began to grow rarer */
    unsigned missed_rotations; /* in a row */
    int64_t waits_since_ns, late_since_ns;
    struct task_cut cut;
    struct trouble trouble;
};

static inline bool task_is_present(const struct task *task)
{
    return task->state > TASK_ABSENT;
}

static inline bool task_has_fault(const struct task *task)
{
    return task->state >= TASK_LATE;
}

/* A fault that the source itself has told of. */
static inline bool task_has_error(const struct task *task)
{
    return task->state > TASK_LATE;
}

/* The collection's typed result, if the last reading came in time and succeeded; otherwise NULL. */
static inline const void *task_result(const struct task *task)
{
    return task->reading && task->state == TASK_OK ? task->reading->result : NULL;
}

/* The word of `hpmon status` and of the series. */
const char *task_state_name(const struct task *task);

/* For the runner. */

/* These take a leader, and stand for its followers too. */
int task_start_worker(struct task *leader, const struct system_ops *os, struct error *err);
void task_stop_worker(struct task *leader);
/* The worker must be idle. */
int task_configure(struct task *leader, const struct config *config, struct error *err);
/* Whether the reading that was last asked for is done. The worker must be idle, or at a cut. */
bool task_is_read(const struct task *leader);
void task_ask(struct task *leader, int64_t at_ns);
void task_ask_cut(struct task *gpu);

void task_set_state(struct task *task, enum task_state state, const struct error *reason);
void task_take_reading(struct task *task);
/* Takes note of a rotation that ended without an answer. */
void task_miss(struct task *task, int64_t now_ns);
/* `number` is that of an instance among all of its kind. */
void task_log(struct task *task, int number, int64_t now_ns);

#define TASK_FOR_EACH_SHARER(item, leader)                                                         \
    for (__typeof__(*(leader)) *(item) = (leader); (item); (item) = (item)->follower)
#define TASK_FOR_EACH_INSTANCE(item, parent)                                                       \
    for (struct task * (item) = (parent)->instances;                                               \
         (item) && (item) < (parent)->instances + (parent)->instance_count; (item)++)
