/* The groups that this CPU has, or those of GPUs. */
#include "common/c_locale.h"
#include "likwid/host.h"
#include "likwid/perfmon/state.h"

#include "common/log.h"
#include "groups/gpu/group.h"
#include "groups/group_catalog.h"

#include <likwid.h>
#include <stdlib.h>

/* The caller's, and so not in an arena. */
struct group_listing {
    char **names, **summaries, **texts;
    int count;
};

static bool add(struct group_listing *list, const struct group *group, const char *help)
{
    int i = list->count++;

    return help && (list->names[i] = strdup(group->name)) &&
           (list->summaries[i] = strdup(group->summary)) && (list->texts[i] = strdup(help));
}

static int fill(struct group_listing *list, const struct group_catalog *group_catalog,
                struct arena *arena, struct error *err)
{
    struct names names = { 0 };
    int rc = group_catalog_list(group_catalog, &names, err);

    if (rc)
        return rc;
    list->names = calloc(names.count + 1, sizeof(char *));
    list->summaries = calloc(names.count + 1, sizeof(char *));
    list->texts = calloc(names.count + 1, sizeof(char *));
    if (!list->names || !list->summaries || !list->texts)
        return error_no_memory(err);
    VECTOR_FOR_EACH(name, &names) {
        struct group *group;

        if (group_catalog_load(group_catalog, *name, &group, err))
            log_warning("%s", error_text(err));
        else if (!group->problem && !add(list, group, perfmon_group_help(group, arena)))
            return error_no_memory(err);
    }
    return 0;
}

static int gather(struct group_listing *list, bool of_gpus, struct error *err)
{
    struct arena arena = { 0 };
    struct search_paths paths;
    int rc = perfmon_search_paths(&paths, &arena, err);
    const struct catalogue gpus = gpu_catalogue(&arena, &paths);
    struct group_catalog group_catalog = { .gpus = of_gpus ? &gpus : NULL };

    if (!rc && !of_gpus)
        rc = machine_open(library_os(), &paths, &group_catalog.machine, err);
    if (!rc)
        rc = fill(list, &group_catalog, &arena, err);
    machine_close(group_catalog.machine);
    arena_free(&arena);
    return rc;
}

int perfmon_list_groups(const char *call, bool of_gpus, char ***names, char ***summaries,
                        char ***texts)
{
    USE_C_LOCALE;
    struct group_listing list = { 0 };
    struct error err;

    if (!names || !summaries || !texts)
        return -EINVAL;
    if (gather(&list, of_gpus, &err)) {
        perfmon_returnGroups(list.count, list.names, list.summaries, list.texts);
        list = (struct group_listing){ .count = perfmon_complain(call, &err) };
    }
    *names = list.names;
    *summaries = list.summaries;
    *texts = list.texts;
    return list.count;
}

int perfmon_getGroups(char ***names, char ***summaries, char ***texts)
{
    return perfmon_list_groups(__func__, false, names, summaries, texts);
}

static void free_texts(int count, char **texts)
{
    for (int i = 0; texts && i < count; i++)
        free(texts[i]);
    free(texts);
}

void perfmon_returnGroups(int count, char **names, char **summaries, char **texts)
{
    free_texts(count, names);
    free_texts(count, summaries);
    free_texts(count, texts);
}
