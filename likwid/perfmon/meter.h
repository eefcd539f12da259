/* One set's counters, and what they counted up to each CPU's last read. */
#pragma once

#include "groups/counting/session.h"
#include "likwid/perfmon/state.h"

/* Lives in the machine's arena. */
struct meter {
    const struct perfmon *state;
    pid_t process;       /* the one that is counted, or EVERY_TASK */
    struct group *group; /* its plan's own copy */
    struct session *session;
    struct counts total, last;
    double total_seconds, last_seconds;
    int64_t since_ns;  /* when the whole set was last started or read */
    bool has_withheld; /* and has said so */
    bool running;
};

/* Opens the set's counters, switched off, and says which events cannot be counted. The set keeps
 * its meter, and so its totals, unless another process is to be counted. */
int meter_open(const struct perfmon *state, struct perfmon_set *set, pid_t process,
               struct error *err);
/* Stops and frees the counters, and keeps the counts. Accepts NULL. */
void meter_close(struct meter *meter);

void meter_start(struct meter *meter);
/* These end an interval. */
void meter_read(struct meter *meter);
void meter_read_cpu(struct meter *meter, int cpu);
void meter_stop(struct meter *meter);

/* Why some counter of the CPU is out of order, or NULL. */
const struct error *meter_failure(const struct meter *meter, int cpu);
