/* Whether each group was measured. */
#include "agent/series/series.h"

#include "groups/metrics/status.h"

#include <math.h>

struct group_series { /* one for each group */
    int coverage;
    int cpus[STATE_COUNT];
};

static const struct family coverage = {
    "group", "coverage_ratio", "Share of the CPUs and of the last rotation that the group counted."
};
static const struct family cpus = { "group", "cpus", "CPUs on which the group is in this state." };

void group_series_list(void)
{
    family_print(&coverage, "group");
    family_print(&cpus, "group,state");
}

struct group_series *group_series_declare(struct series_builder *b)
{
    struct group_series *series = builder_array(b, b->cpu_counters->groups.count, sizeof *series);

    for (size_t i = 0; series && i < b->cpu_counters->groups.count; i++) {
        struct labels labels = { { { "group", b->cpu_counters->groups.items[i]->name } }, 1 };

        series[i].coverage = builder_add(b, coverage, &labels);
        labels.count = 2;
        for (enum count_state state = 0; state < STATE_COUNT; state++) {
            labels.items[1] = (struct label){ "state", state_name(state) };
            series[i].cpus[state] = builder_add(b, cpus, &labels);
        }
    }
    return series;
}

void group_series_fill(const struct group_series *series, const struct finished_rotation *finished,
                       struct snapshot *snapshot)
{
    for (size_t i = 0; i < finished->cpu_counters->groups.count; i++) {
        const struct group_health *health = &finished->cpu_counters->health[i];

        /* A CPU is read a moment after the rotation ends, which can add a hair. */
        snapshot->values[series[i].coverage] = fmin(1, health->mean_seconds / finished->seconds);
        for (enum count_state state = 0; state < STATE_COUNT; state++)
            snapshot->values[series[i].cpus[state]] = health->cpus[state];
    }
}
