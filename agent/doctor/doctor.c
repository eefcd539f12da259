/* The doctor's measurements: the agent's own plan on all of its CPUs, then each other group alone
 * on a few. */
#include "agent/doctor/checks.h"

#include "groups/metrics/status.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Long enough for a turn beside another user's events, which rotate at each tick. */
enum { SLICE_MS = 25 };

/* A filter may kill instead of refusing, as systemd's SystemCallFilter does. A child finds out. */
static bool is_call_fatal(const struct system_ops *os)
{
    int status = 0;
    pid_t child = fork();

    if (!child) {
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
        access_probe(os, EVERY_CPU);
        _exit(EXIT_SUCCESS);
    }
    return child > 0 && waitpid(child, &status, 0) == child && WIFSIGNALED(status) &&
           WTERMSIG(status) == SIGSYS;
}

static int refuse_open(const struct system_ops *os, const struct perf_event_attr *attr, pid_t pid,
                       int cpu, int leader_fd)
{
    (void)os, (void)attr, (void)pid, (void)cpu, (void)leader_fd;
    return -EPERM;
}

static const struct system_ops *survivable_os(struct doctor *d, const struct system_ops *os)
{
    if (!d->facts.filtered || !is_call_fatal(os))
        return os;
    d->guarded_os = *os;
    d->guarded_os.perf_open = refuse_open;
    return &d->guarded_os;
}

static void rotate_once(struct cpu_counters *cpu_counters)
{
    const struct system_ops *os = cpu_counters->machine->os;

    for (int slice = 0;
         cpu_counters->plan->event_groups.count && slice < cpu_counters->plan->slice_count;
         slice++) {
        session_switch(cpu_counters->session, (slice_set)1 << slice, false);
        os->wait(os, os_now_ns(os) + SLICE_MS * NS_PER_MS, -1);
    }
    session_switch(cpu_counters->session, 0, true);
    cpu_counters_assess(cpu_counters);
}

static bool is_counted_somewhere(const struct cpu_counters *cpu_counters,
                                 const struct metric *metric)
{
    CPUSET_FOR_EACH(cpu, &cpu_counters->plan->options.cpus)
        if (metric_status(metric, session_counts(cpu_counters->session), cpu).state ==
            STATE_MEASURING)
            return true;
    return false;
}

static bool record_trial(struct doctor *d, const struct cpu_counters *cpu_counters, size_t index)
{
    const struct group *group = cpu_counters->groups.items[index];
    const struct group_health *health = &cpu_counters->health[index];
    struct arena *arena = &cpu_counters->machine->arena;
    struct trial trial = { group->name, cpu_counters == &d->cpu_counters, health->worst,
                           cpuset_count(&cpu_counters->plan->options.cpus) };

    if (health->reason)
        trial.reason = *health->reason;
    CPUSET_FOR_EACH(cpu, &cpu_counters->plan->options.cpus)
        trial.cpus_counting +=
            !group_status(group, session_counts(cpu_counters->session), cpu).reason;
    VECTOR_FOR_EACH(metric, &group->exports)
        if (trial.cpus_counting && !(*metric)->incidental &&
            !is_counted_somewhere(cpu_counters, *metric) &&
            !VECTOR_ADD(arena, &trial.lacks, (*metric)->name))
            return false;
    return VECTOR_ADD(arena, &d->trials, trial);
}

/* Measures the CPU counters's groups together, and gives the counters back. */
static int measure(struct doctor *d, struct cpu_counters *cpu_counters, const struct config *config,
                   struct error *err)
{
    int rc = cpu_counters_start(cpu_counters, config, err);

    if (!rc)
        rotate_once(cpu_counters);
    for (size_t i = 0; !rc && i < cpu_counters->groups.count; i++)
        if (!record_trial(d, cpu_counters, i))
            rc = error_no_memory(err);
    session_close(cpu_counters->session);
    cpu_counters->session = NULL;
    return rc;
}

/* Of the agent's CPUs, the first of each core type in each socket. */
static struct cpuset sample_cpus(const struct cpu_counters *cpu_counters)
{
    struct cpuset sample = { 0 };

    for (size_t type = 0; type < cpu_counters->machine->core_type_count; type++) {
        struct cpuset cpus = cpu_counters->machine->core_types[type].cpus, sockets = { 0 };

        cpuset_intersect(&cpus, &cpu_counters->plan->options.cpus);
        CPUSET_FOR_EACH(cpu, &cpus) {
            int socket = cpu_counters->topology->places[cpu].index[DOMAIN_SOCKET];

            if (!cpuset_has(&sockets, socket))
                cpuset_add(&sample, cpu);
            cpuset_add(&sockets, socket);
        }
    }
    return sample;
}

static bool was_tried(const struct doctor *d, const char *group)
{
    VECTOR_FOR_EACH(trial, &d->trials)
        if (!strcasecmp(trial->group, group))
            return true;
    return false;
}

static int try_other_groups(struct doctor *d, const struct config *config, struct error *err)
{
    struct machine *machine = d->cpu_counters.machine;
    const struct cpuset sample = sample_cpus(&d->cpu_counters);
    struct config narrowed = *config;
    struct names names = { 0 };
    int rc = group_file_list(&machine->catalogue, NULL, &names, err);

    narrowed.exclude_cpus = machine->cpus;
    cpuset_subtract(&narrowed.exclude_cpus, &sample);
    for (size_t i = 0; !rc && i < names.count; i++) {
        struct cpu_counters alone = { .machine = machine, .topology = d->cpu_counters.topology };
        struct trial broken = { .group = names.items[i], .state = STATE_FAILED };

        if (was_tried(d, broken.group))
            continue;
        if ((cpu_counters_add_group(&alone, config, (struct config_name){ broken.group },
                                    &broken.reason) ||
             measure(d, &alone, &narrowed, &broken.reason)) &&
            !VECTOR_ADD(&machine->arena, &d->trials, broken))
            rc = error_no_memory(err);
    }
    return rc;
}

static size_t count_descriptors(const struct plan *plan)
{
    size_t count = 0;

    VECTOR_FOR_EACH(event_group, &plan->event_groups) {
        struct cpuset pmu_instances = { 0 };

        if ((*event_group)->pmu_set->pmu->type == POWERCAP_TYPE)
            continue;
        CPUSET_FOR_EACH(cpu, &plan->options.cpus)
            if ((*event_group)->pmu_set->pmu_instance_of[cpu] >= 0)
                cpuset_add(&pmu_instances, (*event_group)->pmu_set->pmu_instance_of[cpu]);
        count += (*event_group)->count * (size_t)cpuset_count(&pmu_instances);
    }
    return count;
}

static void ask_for_access(struct doctor *d)
{
    const struct machine *machine = d->cpu_counters.machine;
    int cpu = cpuset_next(&d->cpu_counters.plan->options.cpus, 0);
    int rc = access_probe(machine->os, cpu < 0 ? cpuset_next(&machine->cpus, 0) : cpu);

    d->cause = rc ? access_diagnose(machine->os, -rc, true, &d->refusal) : ACCESS_GRANTED;
}

int doctor_examine(struct doctor *d, const struct system_ops *os, const struct config *config,
                   struct error *err)
{
    *d = (struct doctor){ .os = os, .config = config, .facts = access_read_facts(os) };

    int rc = cpu_counters_load(&d->cpu_counters, survivable_os(d, os), os, config, err);
    if (!rc)
        rc = measure(d, &d->cpu_counters, config, err);
    if (!rc)
        rc = try_other_groups(d, config, err);
    if (rc)
        return rc;
    d->descriptors = count_descriptors(d->cpu_counters.plan);
    ask_for_access(d);
    return doctor_run_checks(d) ? 0 : error_no_memory(err);
}

void doctor_close(struct doctor *d)
{
    cpu_counters_close(&d->cpu_counters);
}

enum finding_level doctor_cost_of(const struct doctor *d, const struct error *cause)
{
    VECTOR_FOR_EACH(trial, &d->trials) /* the agent's come first */
        if (strstr(trial->reason.message, cause->message))
            return trial->configured ? FINDING_PROBLEM : FINDING_WARNING;
    return FINDING_OK;
}

enum finding_level doctor_unsupported_level(const struct doctor *d)
{
    VECTOR_FOR_EACH(trial, &d->trials)
        if (trial->configured && trial->state == STATE_UNSUPPORTED)
            return FINDING_PROBLEM;
    return FINDING_WARNING;
}

int doctor_exit_status(const struct doctor *d)
{
    bool counts = false, problem = false;

    VECTOR_FOR_EACH(trial, &d->trials) {
        counts |= trial->configured && trial->cpus_counting;
        /* Where a group is unsupported for a cause that can be mended, a check says so. */
        problem |= trial->configured && trial->state != STATE_MEASURING &&
                   trial->state != STATE_UNSUPPORTED;
    }
    VECTOR_FOR_EACH(finding, &d->findings)
        problem |= finding->level == FINDING_PROBLEM;
    return !counts ? EXIT_NOTHING_COUNTS : problem ? EXIT_SOME_PROBLEM : EXIT_SUCCESS;
}
