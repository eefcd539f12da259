#include "perfctr/results/publish.h"

#include "common/log.h"
#include "perfctr/listing/listing.h"
#include "perfctr/results/results.h"

#include <inttypes.h>
#include <stdio.h>

static void describe_set(const struct measurement *m, const struct set *set)
{
    log_info("%s: kernel groups: %zu, turns on the counters: %d, scope: %s",
             set->events.group->name, set->events.plan->event_groups.count,
             set->events.plan->slice_count,
             m->options->mode == MODE_MARKER ? "threads with markers"
             : m->per_task                   ? "one process"
                                             : "whole CPUs");
    VECTOR_FOR_EACH(event_group, &set->events.plan->event_groups)
        for (size_t i = 0; m->options->verbosity > 1 && i < (*event_group)->count; i++) {
            const uint64_t *config = (*event_group)->counters[i]->encoding.config;

            log_info("kernel group %zu: %s config=0x%" PRIx64 " config1=0x%" PRIx64
                     " config2=0x%" PRIx64,
                     (*event_group)->index + 1, (*event_group)->pmu_set->pmu->name, config[0],
                     config[1], config[2]);
        }
}

static int describe_run(struct measurement *m, struct error *err)
{
    char **command = m->options->command;
    int rc = listing_cpu(m->machine, err);

    if (command) {
        fputs("Executing:", stdout);
        while (*command)
            printf(" %s", *command++);
        putchar('\n');
    }
    fflush(stdout);
    for (size_t i = 0; i < m->set_count; i++)
        describe_set(m, &m->sets[i]);
    return rc;
}

static size_t count_sets(const struct measurement *m)
{
    return m->set_count + gpu_sets_count(&m->gpus);
}

static int make_gpu_results(const struct measurement *m, struct arena *arena,
                            struct result *results, struct error *err)
{
    struct marker_region interval;
    int rc = 0;

    for (size_t i = 0; !rc && i < gpu_sets_count(&m->gpus); i++)
        rc = gpu_sets_last_interval(&m->gpus, i, arena, &interval)
                 ? results_of_gpus(m, &interval, arena, &results[i], err)
                 : error_no_memory(err);
    return rc;
}

static int make_results(struct measurement *m, struct result *results, struct error *err)
{
    int rc = 0;

    for (size_t i = 0; !rc && i < m->set_count; i++)
        rc = results_make(m, &m->sets[i], m->sets[i].had_turn, &m->arena, &results[i], err);
    return rc ? rc : make_gpu_results(m, &m->arena, results + m->set_count, err);
}

int publish_start(struct measurement *m, struct result_output *output, struct error *err)
{
    struct result results[2 * MAX_SETS];
    int rc = output_banner(output, err);

    if (!rc && m->options->verbosity)
        rc = describe_run(m, err);
    if (rc || m->options->mode != MODE_TIMELINE)
        return rc;
    rc = make_results(m, results, err);
    return rc ? rc : output_timeline_headers(output, results, count_sets(m), err);
}

int publish_sample(struct measurement *m, struct set *set, double seconds,
                   struct result_output *output, struct error *err)
{
    struct arena scratch = { 0 };
    struct result result;
    int rc = results_make(m, set, true, &scratch, &result, err);

    if (!rc)
        rc = output_timeline_sample(output, &result, seconds, err);
    arena_free(&scratch);
    session_clear(set->events.session);
    set->had_sample = true;
    return rc;
}

int publish_gpu_sample(struct measurement *m, double seconds, struct result_output *output,
                       struct error *err)
{
    struct arena scratch = { 0 };
    struct result results[MAX_SETS];
    int rc = make_gpu_results(m, &scratch, results, err);

    for (size_t i = 0; !rc && i < gpu_sets_count(&m->gpus); i++)
        rc = output_timeline_sample(output, &results[i], seconds, err);
    arena_free(&scratch);
    return rc;
}

static void warn_of_set(const struct measurement *m, const struct set *set)
{
    static const char *const reasons[] = {
        [MODE_WRAPPER] = "the run ended before its turn; pass a shorter -T",
        [MODE_STETHOSCOPE] = "-S measures only the first -g",
        [MODE_TIMELINE] = "the run ended before its first sample; pass a shorter -t",
        [MODE_MARKER] = "no region was completed in its turn, which LIKWID_MARKER_SWITCH gives",
    };

    relay_credit(&set->relayed);
    warnings_print(&set->warnings);
    if (m->options->mode == MODE_TIMELINE ? !set->had_sample : !set->had_turn)
        log_warning("group %td (%s) was not measured: %s", set - m->sets + 1,
                    set->events.group->name, reasons[m->options->mode]);
}

int publish_end(struct measurement *m, struct result_output *output, struct error *err)
{
    struct result results[2 * MAX_SETS];
    size_t count = m->options->mode == MODE_TIMELINE ? 0 : count_sets(m);
    int rc = count ? make_results(m, results, err) : 0;

    if (!rc)
        rc = output_results(output, results, count, err);
    for (size_t i = 0; i < m->set_count; i++) /* last, or tables would push them off the screen */
        warn_of_set(m, &m->sets[i]);
    gpu_sets_warn(&m->gpus);
    return rc;
}

int publish_regions(struct measurement *m, const struct markers *markers,
                    struct result_output *output, struct error *err)
{
    const struct marker_results *of_cpus = &markers->cpus.results,
                                *of_gpus = &markers->gpus.results;
    struct result *results = arena_array(
        &m->arena, of_cpus->regions.count + of_gpus->regions.count + 1, sizeof *results);
    size_t count = 0;

    if (!results)
        return error_no_memory(err);
    VECTOR_FOR_EACH(region, &of_cpus->regions)
        if (results_of_region(m, region, &results[count], err))
            log_warning("the region %.100s is left out: %s", region->tag, error_text(err));
        else
            count++;

    bool has_cpu_regions = count > 0;
    VECTOR_FOR_EACH(region, &of_gpus->regions)
        if (results_of_gpus(m, region, &m->arena, &results[count++], err))
            return error_negative(err->code);

    int rc = output_results(output, results, count, err);
    for (size_t i = 0; has_cpu_regions && i < m->set_count; i++)
        warn_of_set(m, &m->sets[i]);
    return rc;
}
