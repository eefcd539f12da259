#include "groups/counting/task_timer.h"

#include <sys/param.h>

enum { SLACK_NS = 100 * 1000 };

void task_timer_start(struct task_timer *timer, struct task_instant now)
{
    timer->since = now;
    timer->unread.presence_ns = MAX(timer->unread.presence_ns, 0);
}

void task_timer_lap(struct task_timer *timer, struct task_instant now)
{
    timer->unread.wall_ns += now.wall_ns - timer->since.wall_ns;
    timer->unread.presence_ns += now.presence_ns - timer->since.presence_ns;
    timer->since = now;
}

void task_timer_restate(struct task_timer *timer, struct kernel_delta *delta)
{
    double present = (double)timer->unread.presence_ns, running = (double)delta->running_ns;
    double share = running + SLACK_NS >= 0.99 * present ? 1 : running / present;

    delta->enabled_ns = (uint64_t)timer->unread.wall_ns;
    delta->running_ns = (uint64_t)((double)delta->enabled_ns * share);
    /* What ran between the lap and the read belongs to the next lap's presence. */
    timer->unread = (struct task_instant){ .presence_ns = (int64_t)MIN(present - running, 0) };
}
