/* The groups that this CPU has. */
#include "likwid/perfmon/state.h"

#include "common/log.h"

#include <likwid.h>
#include <stdlib.h>

/* The caller's, and so not in an arena. */
struct listing {
    char **names, **summaries, **texts;
    int count;
};

static bool add(struct listing *list, const struct group *group, const char *help)
{
    int i = list->count++;

    return help && (list->names[i] = strdup(group->name)) &&
           (list->summaries[i] = strdup(group->summary)) && (list->texts[i] = strdup(help));
}

static int fill(struct listing *list, struct machine *machine, struct error *err)
{
    struct names names = { 0 };
    int rc = group_list(machine, &names, err);

    if (rc)
        return rc;
    list->names = calloc(names.count + 1, sizeof(char *));
    list->summaries = calloc(names.count + 1, sizeof(char *));
    list->texts = calloc(names.count + 1, sizeof(char *));
    if (!list->names || !list->summaries || !list->texts)
        return error_no_memory(err);
    VECTOR_FOR_EACH(name, &names) {
        struct group *group;

        if (group_load(machine, *name, &(struct group_options){ 0 }, &group, err))
            log_warning("%s", error_text(err));
        else if (!group->problem && !add(list, group, perfmon_group_help(group, &machine->arena)))
            return error_no_memory(err);
    }
    return 0;
}

int perfmon_getGroups(char ***names, char ***summaries, char ***texts)
{
    struct listing list = { 0 };
    struct arena arena = { 0 };
    struct machine *machine = NULL;
    struct error err;

    if (!names || !summaries || !texts)
        return -EINVAL;

    bool failed = perfmon_open_machine(&arena, &machine, &err) || fill(&list, machine, &err);
    machine_close(machine);
    arena_free(&arena);
    if (failed) {
        perfmon_returnGroups(list.count, list.names, list.summaries, list.texts);
        list = (struct listing){ .count = perfmon_complain(__func__, &err) };
    }
    *names = list.names;
    *summaries = list.summaries;
    *texts = list.texts;
    return list.count;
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
