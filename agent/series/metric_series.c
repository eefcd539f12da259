/* The groups' metrics for the node, each socket and each CPU. */
#include "agent/series/series.h"

#include <math.h>

struct place {
    const char *scope_name;
    struct scope scope;
    struct labels labels;
    bool is_cpu;
    int domains[DOMAIN_COUNT]; /* how many of each kind it spans */
    bool complete;             /* all of its CPUs are measured */
};

struct entry {
    const struct exported_metric *export;
    struct scope scope;
    int gauge;
    struct running_total total, seconds; /* without a value where there is no total */
};

struct metric_series {
    VECTOR(struct entry) entries;
};

struct family measured_seconds_family(const char *scope_name)
{
    return (struct family){ scope_name, "measured_seconds_total",
                            "The time that a total covers. It stands still during a gap.", true };
}

void metric_series_list(void)
{
    const struct family seconds = measured_seconds_family("SCOPE");

    for (const struct quantity *q = quantities; q->name; q++) {
        family_print(&(struct family){ "SCOPE", q->name, q->help }, "");
        if (q->total)
            family_print(&(struct family){ "SCOPE", q->total, q->total_help, true }, "");
    }
    family_print(&seconds, "metric");
}

static void declare_total(struct series_builder *b, const struct place *place, struct entry *entry)
{
    const struct quantity *quantity = &entry->export->quantity;
    struct labels labels = place->labels;

    entry->total = builder_add_total(
        b, (struct family){ place->scope_name, quantity->total, quantity->total_help }, &labels);
    labels.items[labels.count++] = (struct label){ "metric", quantity->total };
    entry->seconds = builder_add_total(b, measured_seconds_family(place->scope_name), &labels);
}

static bool belongs(const struct exported_metric *export, const struct place *place)
{
    const struct metric *metric = export->parts[0];

    if (place->is_cpu && (!export->quantity.per_cpu || metric->shared))
        return false;
    if (export->finest_only && (place->domains[metric->domain] > 1 || !place->labels.count))
        return false;
    return place->complete || !metric->per_cpu || (metric->tolerates_gaps && !place->is_cpu);
}

static void declare_place(struct metric_series *series, struct series_builder *b,
                          const struct exported_metrics *exports, const struct place *place)
{
    VECTOR_FOR_EACH(export, exports) {
        const struct quantity *quantity = &export->quantity;
        struct entry entry = { export, place->scope };

        if (!belongs(export, place))
            continue;
        if (!export->is_amount)
            entry.gauge =
                builder_add(b, (struct family){ place->scope_name, quantity->name, quantity->help },
                            &place->labels);
        if (quantity->total && (!place->is_cpu || export->per_cpu_in_full))
            declare_total(b, place, &entry);
        b->failed |= !VECTOR_ADD(b->arena, &series->entries, entry);
    }
}

static struct place place_of(struct series_builder *b, const char *scope_name,
                             const struct cpuset *cpus)
{
    int *list = builder_array(b, (size_t)cpuset_count(cpus), sizeof *list);
    struct place place = { scope_name, { list }, .complete = true };

    CPUSET_FOR_EACH(cpu, cpus) {
        if (list)
            list[place.scope.count++] = cpu;
        place.complete &= cpuset_has(&b->cpu_counters->plan->options.cpus, cpu);
    }
    for (enum domain domain = 0; domain < DOMAIN_COUNT; domain++) {
        struct cpuset spanned = { 0 };

        CPUSET_FOR_EACH(cpu, cpus)
            cpuset_add(&spanned, b->cpu_counters->topology->places[cpu].index[domain]);
        place.domains[domain] = cpuset_count(&spanned);
    }
    return place;
}

static struct place place_of_cpu(struct series_builder *b, int cpu)
{
    const struct cpu_place *where = &b->cpu_counters->topology->places[cpu];
    struct cpuset alone = { 0 };

    cpuset_add(&alone, cpu);

    struct place place = place_of(b, "cpu", &alone);
    place.is_cpu = true;
    place.labels =
        (struct labels){ { { "cpu", builder_number(b, cpu) },
                           { "core", builder_number(b, where->core_id) },
                           { "socket", builder_number(b, where->index[DOMAIN_SOCKET]) } },
                         3 };
    return place;
}

struct metric_series *metric_series_declare(struct series_builder *b,
                                            const struct exported_metrics *exports)
{
    const struct topology *topology = b->cpu_counters->topology;
    struct metric_series *series = builder_array(b, 1, sizeof *series);
    struct place place = place_of(b, "node", &topology->cpus);

    if (!series)
        return NULL;
    declare_place(series, b, exports, &place);
    for (int socket = 0; socket < topology->count[DOMAIN_SOCKET]; socket++) {
        struct cpuset cpus;

        topology_domain_cpus(topology, DOMAIN_SOCKET, socket, &cpus);
        place = place_of(b, "socket", &cpus);
        place.labels = (struct labels){ { { "socket", builder_number(b, socket) } }, 1 };
        declare_place(series, b, exports, &place);
    }
    CPUSET_FOR_EACH(cpu, &topology->cpus) {
        place = place_of_cpu(b, cpu);
        declare_place(series, b, exports, &place);
    }
    return series;
}

void metric_series_fill(const struct metric_series *series,
                        const struct finished_rotation *finished, struct snapshot *snapshot)
{
    const struct counts *counts = session_counts(finished->cpu_counters->session);
    double variables[VARIABLE_COUNT];

    machine_variables(finished->cpu_counters->machine, finished->seconds, variables);
    VECTOR_FOR_EACH(entry, &series->entries) {
        const struct exported_metric *export = entry->export;
        double value = exported_metric_evaluate(export, counts, &entry->scope, variables);

        if (!export->is_amount)
            snapshot->values[entry->gauge] = value;
        if (entry->total.value) {
            total_add(&entry->total, export->is_amount ? value : value * finished->seconds,
                      snapshot);
            total_add(&entry->seconds, isnan(value) ? NAN : finished->seconds, snapshot);
        }
    }
}
