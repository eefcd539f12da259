#include "agent/jobs/socket_weights.h"

#include <math.h>
#include <string.h>

/* A little weight for every CPU, so that an idle socket is split by CPUs and not by noise. */
#define LEAST_WEIGHT 1e-4

struct socket_weights {
    const struct exported_metric *busy;
    struct cpu_weights equal, by_busy_time;
};

static struct cpu_weights new_weights(struct series_setup *setup, bool is_by_work)
{
    const struct cpu_counters *counters = setup->cpu_counters;
    struct cpu_weights weights = {
        is_by_work, setup_array(setup, (size_t)counters->machine->cpu_limit, sizeof(double))
    };

    for (enum domain domain = 0; domain < DOMAIN_COUNT; domain++)
        weights.of_domain[domain] =
            setup_array(setup, (size_t)counters->topology->count[domain], sizeof(double));
    return weights;
}

static void add_up(struct cpu_weights *weights, const struct topology *topology)
{
    for (enum domain domain = 0; domain < DOMAIN_COUNT; domain++)
        memset(weights->of_domain[domain], 0, (size_t)topology->count[domain] * sizeof(double));
    CPUSET_FOR_EACH(cpu, &topology->cpus)
        for (enum domain domain = 0; domain < DOMAIN_COUNT; domain++)
            weights->of_domain[domain][topology->places[cpu].index[domain]] += weights->of_cpu[cpu];
}

struct socket_weights *socket_weights_declare(struct series_setup *setup,
                                              const struct exported_metrics *exports)
{
    struct socket_weights *weights = setup_array(setup, 1, sizeof *weights);

    if (!weights)
        return NULL;
    *weights = (struct socket_weights){ exported_metrics_find(exports, "busy_ratio"),
                                        new_weights(setup, false), new_weights(setup, true) };
    if (setup->failed)
        return NULL;
    CPUSET_FOR_EACH(cpu, &setup->cpu_counters->topology->cpus)
        weights->equal.of_cpu[cpu] = 1;
    add_up(&weights->equal, setup->cpu_counters->topology);
    return weights;
}

/* Where one CPU's busy time is unknown, all of its socket weigh the same. */
void socket_weights_update(struct socket_weights *weights, const struct counts *latest)
{
    const struct topology *topology = &latest->plan->machine->topology;
    double variables[VARIABLE_COUNT], *of_cpu = weights->by_busy_time.of_cpu;
    struct cpuset unknown_sockets = { 0 };

    if (!weights->busy)
        return;
    machine_variables(latest->plan->machine, 1, variables);
    CPUSET_FOR_EACH(cpu, &topology->cpus) {
        of_cpu[cpu] =
            exported_metric_evaluate(weights->busy, latest, &(struct scope){ &cpu, 1 }, variables);
        if (!isfinite(of_cpu[cpu]))
            cpuset_add(&unknown_sockets, topology->places[cpu].index[DOMAIN_SOCKET]);
    }
    CPUSET_FOR_EACH(cpu, &topology->cpus) {
        bool unknown = cpuset_has(&unknown_sockets, topology->places[cpu].index[DOMAIN_SOCKET]);

        of_cpu[cpu] = unknown ? 1 : fmax(of_cpu[cpu], LEAST_WEIGHT);
    }
    add_up(&weights->by_busy_time, topology);
}

/* Much of a socket's power is drawn whether or not it works, while only a busy CPU moves data. */
const struct cpu_weights *socket_weights_for(const struct socket_weights *weights,
                                             const struct event_group *event_group, size_t position)
{
    uint32_t energy = event_group->bound_by[LAW_ENERGY] | event_group->bound_by[LAW_SIDE_ENERGY];

    return energy >> position & 1 || !weights->busy ? &weights->equal : &weights->by_busy_time;
}
