/* Setting up, starting, reading and stopping. Only the active set runs. */
#include "likwid/nvmon/state.h"
#include "likwid/perfmon/state.h"

#include <likwid.h>

static int find_set(int id, struct nvmon_set **set, struct error *err)
{
    if ((*set = nvmon_set(id)))
        return 0;
    if (!nvmon_state())
        return error_set(err, EINVAL, "nvmon_init must come first");
    if (id < 0)
        return error_set(err, EINVAL, "nvmon_setupCounters must come first");
    return error_set(err, ENOENT, "there is no set %d", id);
}

static int set_up(const char *call, int id)
{
    struct nvmon_set *set, *before = nvmon_set(-1);
    struct error err;

    if (find_set(id, &set, &err))
        return perfmon_complain(call, &err);
    if (before && before->span->running)
        gpu_span_stop(before->span);
    nvmon_state()->active = (int)(set - nvmon_state()->sets.items);
    return 0;
}

int nvmon_setupCounters(int set)
{
    return set_up(__func__, set);
}

static int blame_gpu(const char *call, const struct gpu_meter *meter, int column)
{
    if (column < 0)
        return 0;

    struct error err = meter->columns[column].failure;
    error_prefix(&err, "GPU %d", meter->numbers.items[column]);
    perfmon_complain(call, &err);
    return -column - 1;
}

static int find_active(bool running, struct nvmon_set **set, struct error *err)
{
    int rc = find_set(-1, set, err);

    if (rc || (*set)->span->running == running)
        return rc;
    return error_set(err, EINVAL, "the counters %s", running ? "are not running" : "run already");
}

static int start(const char *call)
{
    struct nvmon_set *set;
    struct error err;

    if (find_active(false, &set, &err))
        return perfmon_complain(call, &err);
    set->seconds_at_start = nvmon_total_seconds(set);
    return blame_gpu(call, set->span->meter, gpu_span_start(set->span));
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

static int end_interval(const char *call, int (*end)(struct gpu_span *span))
{
    struct nvmon_set *set;
    struct error err;

    if (find_active(true, &set, &err))
        return perfmon_complain(call, &err);

    int rc = blame_gpu(call, set->span->meter, end(set->span));
    if (!rc && !set->has_warned)
        set->has_warned = gpu_span_warn(set->span, set->group, set->group->name);
    return rc;
}

int nvmon_readCounters(void)
{
    return end_interval(__func__, gpu_span_lap);
}

int nvmon_stopCounters(void)
{
    return end_interval(__func__, gpu_span_stop);
}
