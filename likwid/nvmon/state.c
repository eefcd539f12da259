#include "likwid/nvmon/state.h"

#include "common/c_locale.h"
#include "common/log.h"
#include "likwid/perfmon/state.h"

#include <likwid.h>
#include <stdlib.h>

static struct nvmon current;
static int verbosity;

struct nvmon *nvmon_state(void)
{
    return current.session ? &current : NULL;
}

struct nvmon_set *nvmon_set(int id)
{
    if (id < 0)
        id = current.active;
    return (size_t)id < current.sets.count ? &current.sets.items[id] : NULL;
}

void nvmon_setVerbosity(int level)
{
    if (level >= DEBUGLEV_ONLY_ERROR && level <= DEBUGLEV_DEVELOP)
        verbosity = level;
}

int nvmon_open_session(const struct gpu_numbers *numbers, const char *visible, struct arena *arena,
                       struct gpu_session **session, struct error *err)
{
    struct search_paths paths;
    int rc = perfmon_search_paths(&paths, arena, err);

    return rc ? rc : gpu_session_open(numbers, visible, &paths, session, err);
}

static int open_state(int count, const int *gpus, struct error *err)
{
    struct gpu_numbers numbers = { 0 };
    int rc = 0;

    if (count <= 0 || !gpus)
        return error_set(err, EINVAL, "the call needs a list of 1 to %d GPUs", GPU_LIMIT);
    for (int i = 0; !rc && i < count; i++)
        rc = gpu_numbers_add(&numbers, gpus[i], err);
    if (rc || current.session)
        return rc;
    current.active = -1;
    rc = nvmon_open_session(&numbers, getenv(GPU_VISIBLE_VARIABLE), &current.arena,
                            &current.session, err);
    if (rc)
        nvmon_finalize();
    return rc;
}

int nvmon_init(int count, const int *gpus)
{
    USE_C_LOCALE;
    struct error err;

    return open_state(count, gpus, &err) ? perfmon_complain(__func__, &err) : 0;
}

void nvmon_finalize(void)
{
    gpu_session_close(current.session);
    arena_free(&current.arena);
    current = (struct nvmon){ 0 };
}

static int add_set(const char *text, struct error *err)
{
    struct gpu_session *session = current.session;
    int rc = gpu_session_add(session, text, err);

    if (rc)
        return rc;

    const struct group *group = session->groups.items[session->groups.count - 1];
    const struct nvmon_set set = { group, perfmon_group_help(group, &current.arena),
                                   gpu_stopwatch_new(session) };
    if (verbosity >= DEBUGLEV_INFO)
        VECTOR_FOR_EACH(note, &group->notes)
            log_info("%s: %s", group->name, *note);
    return set.help && set.stopwatch && VECTOR_ADD(&current.arena, &current.sets, set)
               ? 0
               : error_no_memory(err);
}

int nvmon_addEventSet(const char *text)
{
    USE_C_LOCALE;
    struct error err;

    if (!text)
        text = getenv("LIKWID_NVMON_EVENTS");
    if (!current.session)
        error_record(&err, EINVAL, "nvmon_init must come first");
    else if (!text || !*text)
        error_record(&err, EINVAL,
                     "the call needs a group or events, as its argument or in LIKWID_NVMON_EVENTS");
    else if (!add_set(text, &err))
        return (int)current.sets.count - 1;
    return perfmon_refuse_set(__func__, text, &err);
}
