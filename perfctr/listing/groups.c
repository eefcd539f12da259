/* -a and -H. */
#include "perfctr/listing/listing.h"

#include "common/log.h"
#include "exporters/tables/table.h"
#include "groups/gpu/group.h"
#include "groups/group_catalog.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

static int load(const struct group_catalog *group_catalog, const char *name, struct group **group,
                struct error *err)
{
    int rc = group_catalog_load(group_catalog, name, group, err);

    if (rc || !(*group)->problem)
        return rc;
    *err = *(*group)->problem;
    return error_prefix(err, "%s", (*group)->name);
}

static int print_groups(const struct group_catalog *group_catalog, struct error *err)
{
    static const char heading[] = "Group name";
    struct names names = { 0 };
    size_t width = strlen(heading);
    int rc = group_catalog_list(group_catalog, &names, err);

    if (rc)
        return rc;
    VECTOR_FOR_EACH(name, &names)
        width = MAX(width, strlen(*name));
    printf("%*s\tDescription\n" TABLE_RULE, (int)width, heading);
    VECTOR_FOR_EACH(name, &names) {
        struct group *group;
        struct error why;
        int failure = load(group_catalog, *name, &group, &why);

        if (!failure)
            printf("%*s\t%s\n", (int)width, *name, group->summary ? group->summary : "");
        else if (failure != -ENOTSUP)
            log_warning("%s", error_text(&why));
    }
    return 0;
}

static int print_help(const struct group_catalog *group_catalog, const char *name,
                      struct error *err)
{
    struct group *group;

    if (strpbrk(name, ":,") && access(name, F_OK))
        return error_set(err, EINVAL, "-H explains groups, and \"%.80s\" is a list of events",
                         name);

    int rc = load(group_catalog, name, &group, err);
    if (rc)
        return rc;
    printf("Group %s:\n", group->name);
    VECTOR_FOR_EACH(line, &group->help)
        if (**line && **line != '#')
            puts(*line);
    putchar('\n');
    return 0;
}

/* The help of the groups or, without any, the list of all. */
static int print_from(const struct options *options, bool of_gpus, const char *const *groups,
                      size_t count, struct error *err)
{
    struct arena arena = { 0 };
    struct search_paths paths;
    int rc = options_search_paths(options, &paths, &arena, err);
    const struct catalogue gpus = gpu_catalogue(&arena, &paths);
    struct group_catalog group_catalog = { .gpus = of_gpus ? &gpus : NULL };

    if (!rc && !of_gpus)
        rc = machine_open(&linux_os, &paths, &group_catalog.machine, err);
    if (!rc && !count)
        rc = print_groups(&group_catalog, err);
    for (size_t i = 0; !rc && i < count; i++)
        rc = print_help(&group_catalog, groups[i], err);
    machine_close(group_catalog.machine);
    arena_free(&arena);
    return rc;
}

int listing_groups(const struct options *options, struct error *err)
{
    return print_from(options, options_name_gpus(options), NULL, 0, err);
}

int listing_group_help(const struct options *options, struct error *err)
{
    int rc = 0;

    if (options->group_count)
        rc = print_from(options, false, options->groups, options->group_count, err);
    if (!rc && options->gpu_group_count)
        rc = print_from(options, true, options->gpu_groups, options->gpu_group_count, err);
    return rc;
}
