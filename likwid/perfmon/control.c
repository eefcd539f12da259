/* Setting up, starting, reading and stopping. Only the active set has counters open. */
#include "common/c_locale.h"
#include "likwid/perfmon/scope.h"
#include "likwid/perfmon/set_counters.h"

#include <likwid.h>

/* Never the markers' set, whose counters are their own. */
static struct perfmon_set *opened_set(void)
{
    const struct perfmon *state = perfmon_state();

    return state && state->active >= 0 ? perfmon_set(state->active) : NULL;
}

static int find_set(int id, struct perfmon_set **set, struct error *err)
{
    if ((*set = id < 0 ? opened_set() : perfmon_set(id)))
        return 0;
    if (!perfmon_state())
        return error_set(err, EINVAL, "perfmon_init must come first");
    if (id < 0)
        return error_set(err, EINVAL, "perfmon_setupCounters must come first");
    return error_set(err, ENOENT, "there is no set %d", id);
}

static int set_up(int id, struct error *err)
{
    USE_C_LOCALE;
    struct perfmon *state = perfmon_state();
    struct perfmon_set *set, *before = opened_set();
    pid_t process;
    int rc = find_set(id, &set, err);

    if (rc || (rc = perfmon_check_lock(err)))
        return rc;
    if (machine_needs_core_counters(state->machine))
        agent_loan_take(&state->loan);
    if ((rc = perfmon_choose_scope(state, &process, err)))
        return rc;
    if (before && before->counters->running)
        set_counters_stop(before->counters);
    if (before)
        set_counters_close(before->counters);
    rc = set_counters_open(state, set, process, err);
    state->active = rc ? -1 : (int)(set - state->sets.items);
    return rc;
}

int perfmon_setupCounters(int set)
{
    struct error err;

    return set_up(set, &err) ? perfmon_complain(__func__, &err) : 0;
}

static int check_thread(const char *call, const struct set_counters *counters, size_t thread)
{
    struct error err;

    if (!set_counters_check(counters, counters->state->cpus[thread], &err))
        return 0;
    perfmon_complain(call, &err);
    return -(int)thread - 1;
}

/* Names the first thread whose counters failed, and tries to have them back for the next interval,
 * as for a CPU that was offline. */
static int check_threads(const char *call, const struct set_counters *counters)
{
    USE_C_LOCALE;
    int rc = 0;

    for (size_t i = 0; !rc && i < counters->state->cpu_count; i++)
        rc = check_thread(call, counters, i);
    session_repair(counters->events.session);
    return rc;
}

static int start(const char *call, int id)
{
    struct perfmon_set *set;
    struct error err;

    if (find_set(id, &set, &err) ||
        (set == opened_set() ? perfmon_check_lock(&err) : set_up(id, &err)))
        return perfmon_complain(call, &err);
    if (set->counters->running) {
        error_record(&err, EINVAL, "the counters run already");
        return perfmon_complain(call, &err);
    }
    set_counters_start(set->counters);
    return check_threads(call, set->counters);
}

int perfmon_startCounters(void)
{
    return start(__func__, -1);
}

int perfmon_startGroupCounters(int set)
{
    return start(__func__, set);
}

int perfmon_switchActiveGroup(int set)
{
    struct error err;

    return set_up(set, &err) ? perfmon_complain(__func__, &err) : start(__func__, -1);
}

static struct set_counters *find_running(int id, struct error *err)
{
    struct perfmon_set *set;

    if (find_set(id, &set, err))
        return NULL;
    if (set->counters && set->counters->running)
        return set->counters;
    error_record(err, EINVAL, "the counters are not running");
    return NULL;
}

static int read_all(const char *call, int id)
{
    struct error err;
    struct set_counters *counters = find_running(id, &err);

    if (!counters)
        return perfmon_complain(call, &err);
    set_counters_read(counters);
    return check_threads(call, counters);
}

int perfmon_readCounters(void)
{
    return read_all(__func__, -1);
}

int perfmon_readGroupCounters(int set)
{
    return read_all(__func__, set);
}

static int read_thread(const char *call, int id, int thread)
{
    struct error err;
    struct set_counters *counters = find_running(id, &err);

    if (!counters)
        return perfmon_complain(call, &err);
    if ((size_t)thread >= counters->state->cpu_count) {
        error_record(&err, EINVAL, "perfmon_init was given no such CPU");
        return perfmon_complain(call, &err);
    }
    set_counters_read_cpu(counters, counters->state->cpus[thread]);
    return check_thread(call, counters, (size_t)thread);
}

int perfmon_readGroupThreadCounters(int set, int thread)
{
    return read_thread(__func__, set, thread);
}

int perfmon_readCountersCpu(int cpu)
{
    const struct perfmon *state = perfmon_state();
    size_t thread = 0;

    while (state && thread < state->cpu_count && state->cpus[thread] != cpu)
        thread++;
    return read_thread(__func__, -1, (int)thread);
}

/* Under another user's lock it fails, yet stops all the same: the counters are theirs now. */
static int stop(const char *call, int id)
{
    struct error err;
    struct set_counters *counters = find_running(id, &err);

    if (!counters)
        return perfmon_complain(call, &err);
    set_counters_stop(counters);
    return perfmon_check_lock(&err) ? perfmon_complain(call, &err) : check_threads(call, counters);
}

int perfmon_stopCounters(void)
{
    return stop(__func__, -1);
}

int perfmon_stopGroupCounters(int set)
{
    return stop(__func__, set);
}
