/* The engine, set up as a config asks: the machine, the groups, their plan and the open counters.
 */
#pragma once

#include "config/config.h"
#include "groups/counting/session.h"

/* How a group is doing over the node. */
struct group_health {
    int cpus[STATE_COUNT];
    enum count_state worst;     /* among the CPUs that are to be measured */
    const struct error *reason; /* for that; NULL while all are measuring */
    double mean_seconds;        /* counted, over all online CPUs */
};

/* Zeroed means closed. */
struct meter {
    struct machine *machine;
    const struct topology *topology;
    VECTOR(struct group *) groups;
    struct plan *plan;
    struct session *session;
    struct group_health *health; /* by group */
    struct lent lent;            /* meter_start() keeps off these counters */
};

/* Each step needs the one before. After a failure, close the meter. The config is borrowed. */
int meter_discover(struct meter *meter, const struct host *host, const struct config *config,
                   struct error *err);
/* The same, reading the site's files through another host, which is borrowed too. */
int meter_discover_with(struct meter *meter, const struct host *host, const struct host *files,
                        const struct config *config, struct error *err);
/* Reads the groups' files, and touches no counter. */
int meter_load(struct meter *meter, const struct config *config, struct error *err);
/* Makes the plan, by trial runs, and opens the counters switched off. */
int meter_start(struct meter *meter, const struct config *config, struct error *err);
void meter_close(struct meter *meter);

/* Adds one group, by a name that came from the given place, which may be NULL. */
int meter_add_group(struct meter *meter, const struct config *config, struct config_name name,
                    struct error *err);

/* The CPUs that the config wants measured, or none if no group has core counters. */
struct cpuset meter_core_cpus(const struct meter *meter, const struct config *config);

/* Brings `health` up to date with the counts. */
void meter_assess(struct meter *meter);
