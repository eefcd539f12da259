#include "groups/metrics/evaluate.h"

#include <math.h>

struct event_count term_read(const struct term *term, const struct counts *counts, int cpu)
{
    int pmu_instance = term->counter->pmu_set->pmu_instance_of[cpu];
    double count = 0, seconds = 0;

    VECTOR_FOR_EACH(source, &term->sources) {
        const struct reading *reading = counts_at(counts, source->event_group, pmu_instance);

        if (reading_withholds(reading, source->position))
            continue;
        count += (double)reading->counts[source->position];
        seconds += reading->counted_seconds;
    }
    return (struct event_count){ seconds > 0 ? count * term->counter->encoding.scale : NAN,
                                 seconds };
}

static void read_cpu(const struct contexts *contexts, int cpu, struct operand *operand)
{
    const struct counts *counts = ((const struct cpu_contexts *)contexts)->counts;

    for (size_t i = 0; operand->terms && i < operand->input->counters.count; i++)
        if (operand->terms[i].counter->pmu_set->pmu_instance_of[cpu] >= 0)
            operand_add(operand, term_read(&operand->terms[i], counts, cpu));
}

struct cpu_contexts cpu_contexts_of(const struct counts *counts)
{
    return (struct cpu_contexts){ { counts->plan->machine, read_cpu }, counts };
}

double metric_evaluate(const struct metric *metric, const struct counts *counts,
                       const struct scope *scope, const double variables[VARIABLE_COUNT])
{
    const struct cpu_contexts cpus = cpu_contexts_of(counts);

    return contexts_evaluate(&cpus.contexts, metric, scope, variables);
}
