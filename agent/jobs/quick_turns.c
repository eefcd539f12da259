#include "agent/jobs/quick_turns.h"

#include <sys/param.h>

/* A turn lasts a power of two of nanoseconds and begins at a multiple of that, so that one wake-up
 * serves all jobs. */
enum {
    SHORTEST_TURN = 25, /* 34 ms */
    TURNS_PER_AGE = 5,  /* 32 at least, which bounds the error of a job's last, unfinished round */
    TURN_LENGTHS = 12,
};

static int floor_log2(int64_t number)
{
    return 63 - __builtin_clzll((uint64_t)number | 1);
}

void quick_turns_begin(struct quick_turns *turns, const struct cpuset *cpus, int64_t now_ns)
{
    cpuset_unite(&turns->cpus, cpus);
    CPUSET_FOR_EACH(cpu, cpus)
        turns->since_ns[cpu] = now_ns;
}

void quick_turns_end(struct quick_turns *turns, int64_t age_ns, int64_t now_ns)
{
    struct cpuset old = { 0 };

    CPUSET_FOR_EACH(cpu, &turns->cpus)
        if (now_ns - turns->since_ns[cpu] >= age_ns)
            cpuset_add(&old, cpu);
    cpuset_subtract(&turns->cpus, &old);
}

/* A whole round must fit into one of the rotation's slices, or the node's sums could lack a CPU.
 * Counters that CPUs share follow the youngest of them. */
int64_t quick_turns_steer(const struct quick_turns *turns, const struct cpu_counters *cpu_counters,
                          const struct rotation *rotation, int64_t now_ns)
{
    int slices = rotation->slice_count;
    int longest = MIN(floor_log2(rotation->length_ns / slices / (slices + 1)),
                      SHORTEST_TURN + TURN_LENGTHS - 1);
    struct cpuset by_length[TURN_LENGTHS] = { 0 };
    int64_t next_ns = INT64_MAX;

    session_divert(cpu_counters->session, NULL, 0);
    if (slices == 1 || longest < SHORTEST_TURN)
        return next_ns;
    CPUSET_FOR_EACH(cpu, &turns->cpus) {
        int length = MIN(floor_log2(now_ns - turns->since_ns[cpu]) - TURNS_PER_AGE, longest);

        if (cpuset_has(&cpu_counters->topology->cpus, cpu))
            cpuset_add(&by_length[MAX(length - SHORTEST_TURN, 0)], cpu);
    }
    for (int length = longest; length >= SHORTEST_TURN; length--) {
        const struct cpuset *cpus = &by_length[length - SHORTEST_TURN];
        int64_t turn = now_ns >> length;

        if (cpuset_next(cpus, 0) < 0)
            continue;
        session_divert(cpu_counters->session, cpus, (slice_set)1 << turn % slices);
        next_ns = (turn + 1) << length;
    }
    return next_ns;
}
