/* Counting in a thread's regions. The thread reads a group's event groups at both ends,
 * and the differences become the group's event rows. After region_plan_make() the machine is only
 * read, so any thread may use the rest. */
#pragma once

#include "collectors/perf/counter_reader.h"
#include "groups/counting/plan.h"

/* An event group, and where its counter reader's words stand in a reading of the whole group. */
struct region_part {
    const struct event_group *event_group;
    size_t offset;
    bool from_registers;
    uint64_t request[3]; /* the bits of an event's configs that ask for its register */
};

struct region_plan {
    const struct group *group;
    const struct plan *plan;
    VECTOR(struct region_part) parts; /* the thread's own first, then those that CPUs share */
    size_t own_parts;
    size_t own_words, words;
};

/* Lives in the machine's arena. The group must belong to no other plan. */
int region_plan_make(struct machine *machine, struct group *group, struct region_plan *out,
                     struct error *err);
/* Why the first event that cannot be counted cannot, or NULL. */
const struct error *region_plan_problem(const struct region_plan *plan);

/* Opens a part switched off: for the calling thread or, if it is shared, at that CPU's PMU
 * instance. */
int region_part_open(const struct region_plan *plan, const struct region_part *part, int cpu,
                     struct counter_reader *counter_reader, struct error *err);

/* Stores the sums, and the difference of two readings on top. */
static inline void region_counts_add(uint64_t *restrict out, const uint64_t *sums,
                                     const uint64_t *start, const uint64_t *end, size_t words)
{
    for (size_t i = 0; i < words; i++)
        out[i] = sums[i] + end[i] - start[i];
}

struct region_counts {
    const uint64_t *sums; /* of the differences between readings */
    int64_t ns;
    int cpu;          /* whose shared counters are meant */
    unsigned domains; /* bit d: the shared parts of domain d were read */
    bool scaled;      /* set by region_counts_event(): some counter took turns with others */
    bool starved;     /* the same, for too short a time to give a value */
    const struct error *withheld; /* the same: why some count cannot be true, or NULL */
};

/* An event row's value; NaN is unknown. A shared event whose domain was not read is 0. */
double region_counts_event(const struct region_plan *plan, struct region_counts *counts,
                           const struct metric *row);
