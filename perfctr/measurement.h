/* What the options ask for, bound to this machine: the CPUs, the group and its counters. */
#pragma once

#include "groups/session.h"
#include "perfctr/cpu_list.h"
#include "perfctr/options.h"

/* Start with a zeroed one, and close it whatever fails. */
struct measurement {
    struct machine *machine;
    struct cpu_list cpus;
    struct group *group;
    struct plan *plan;
    struct session *session;
    struct error cpu_wide_refusal; /* why only the command is counted; code 0 if by choice or not */
    struct arena arena;
};

/* Does all that needs no process, and prints the group's mistakes and notes. */
int measurement_plan(struct measurement *m, const struct options *options, struct error *err);
/* Opens the counters, for a command that has yet to call exec or for none (0). Fails, after
 * printing the reasons, if no event that was asked for can be counted. */
int measurement_open(struct measurement *m, pid_t pid, struct error *err);
void measurement_start(struct measurement *m);
void measurement_stop(struct measurement *m);
void measurement_close(struct measurement *m);
