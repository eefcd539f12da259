/* How long a task's counters on one CPU were on, and for what share of that they ran.
 *
 * An event that is bound to a task and a CPU is enabled even while the task runs elsewhere, so its
 * own times cannot tell multiplexing. The task's time on that CPU, its presence, can. */
#pragma once

#include "collectors/perf/kernel_group.h"

struct task_instant {
    int64_t wall_ns, presence_ns;
};

/* Zeroed means that nothing has been timed. */
struct task_timer {
    struct task_instant since;
    struct task_instant unread; /* the time that no delta has stood for yet */
};

/* Presence is read a moment apart from the counters. Take the instant after they start, and before
 * they stop or are read: the moment then never passes for multiplexing. */
void task_timer_start(struct task_timer *timer, struct task_instant now);
void task_timer_lap(struct task_timer *timer, struct task_instant now);

/* Restates the delta's times as wall time up to the last lap, so that they mean what a whole CPU's
 * do. */
void task_timer_restate(struct task_timer *timer, struct kernel_delta *delta);
