/* Setting up, starting, reading and stopping. Only the active set runs. */
#include "common/c_locale.h"
#include "likwid/nvmon/state.h"
#include "likwid/perfmon/state.h"

#include <likwid.h>

static struct nvmon_set *find_set(int id, struct error *err)
{
    struct nvmon_set *set = nvmon_set(id);

    if (!nvmon_state())
        error_record(err, EINVAL, "nvmon_init must come first");
    else if (!set && id < 0)
        error_record(err, EINVAL, "nvmon_setupCounters must come first");
    else if (!set)
        error_record(err, ENOENT, "there is no set %d", id);
    return set;
}

static int set_up(const char *call, int id)
{
    USE_C_LOCALE;
    struct error err;
    const struct nvmon_set *set = find_set(id, &err), *before = nvmon_set(-1);

    if (!set)
        return perfmon_complain(call, &err);
    if (before && before->stopwatch->running)
        gpu_stopwatch_stop(before->stopwatch);
    nvmon_state()->active = (int)(set - nvmon_state()->sets.items);
    return 0;
}

int nvmon_setupCounters(int set)
{
    return set_up(__func__, set);
}

static int blame_gpu(const char *call, const struct gpu_session *session, int column)
{
    if (column < 0)
        return 0;

    struct error err = session->columns[column].failure;
    error_prefix(&err, "GPU %d", session->numbers.items[column]);
    perfmon_complain(call, &err);
    return -column - 1;
}

static struct nvmon_set *find_active(bool running, struct error *err)
{
    struct nvmon_set *set = find_set(-1, err);

    if (!set || set->stopwatch->running == running)
        return set;
    error_record(err, EINVAL, "the counters %s", running ? "are not running" : "run already");
    return NULL;
}

static int start(const char *call)
{
    USE_C_LOCALE;
    struct error err;
    struct nvmon_set *set = find_active(false, &err);

    if (!set)
        return perfmon_complain(call, &err);
    set->seconds_at_start = set->stopwatch->total->seconds;
    return blame_gpu(call, set->stopwatch->session, gpu_stopwatch_start(set->stopwatch));
}

int nvmon_startCounters(void)
{
    return start(__func__);
}

int nvmon_switchActiveGroup(int set)
{
    int rc = set_up(__func__, set);

    return rc ? rc : start(__func__);
}

static int end_interval(const char *call, int (*end)(struct gpu_stopwatch *stopwatch))
{
    USE_C_LOCALE;
    struct error err;
    struct nvmon_set *set = find_active(true, &err);

    if (!set)
        return perfmon_complain(call, &err);

    int rc = blame_gpu(call, set->stopwatch->session, end(set->stopwatch));
    if (!rc && !set->has_warned)
        set->has_warned = gpu_stopwatch_warn(set->stopwatch, set->group, set->group->name);
    return rc;
}

int nvmon_readCounters(void)
{
    return end_interval(__func__, gpu_stopwatch_lap);
}

int nvmon_stopCounters(void)
{
    return end_interval(__func__, gpu_stopwatch_stop);
}
