/* -a and -H. */
#include "perfctr/listing.h"

#include "common/log.h"
#include "exporters/table.h"
#include "groups/group.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

static int load(struct machine *machine, const char *name, struct group **group, struct error *err)
{
    int rc = group_load(machine, name, &(struct group_options){ 0 }, group, err);

    if (rc || !(*group)->problem)
        return rc;
    *err = *(*group)->problem;
    return error_prefix(err, "%s", (*group)->name);
}

static int print_groups(struct machine *machine, struct error *err)
{
    static const char heading[] = "Group name";
    struct names names = { 0 };
    struct buffer rule = { 0 };
    size_t width = strlen(heading);
    int rc = group_list(machine, &names, err);

    if (rc)
        return rc;
    VECTOR_FOR_EACH(name, &names)
        width = MAX(width, strlen(*name));
    table_rule(&rule);
    printf("%*s\tDescription\n%s", (int)width, heading, buffer_text(&rule));
    rc = rule.failed ? error_no_memory(err) : 0;
    buffer_free(&rule);
    VECTOR_FOR_EACH(name, &names) {
        struct group *group;
        struct error why;
        int failure = load(machine, *name, &group, &why);

        if (!failure)
            printf("%*s\t%s\n", (int)width, *name, group->summary ? group->summary : "");
        else if (failure != -ENOTSUP)
            log_warning("%s", error_text(&why));
    }
    return rc;
}

int listing_groups(const struct options *options, struct error *err)
{
    struct arena arena = { 0 };
    struct machine *machine = NULL;
    int rc = listing_open_machine(options, &arena, &machine, err);

    if (!rc)
        rc = print_groups(machine, err);
    machine_close(machine);
    arena_free(&arena);
    return rc;
}

static int print_help(struct machine *machine, const char *name, struct error *err)
{
    struct group *group;

    if (strpbrk(name, ":,") && access(name, F_OK))
        return error_set(err, EINVAL, "-H explains groups, and \"%.80s\" is a list of events",
                         name);

    int rc = load(machine, name, &group, err);
    if (rc)
        return rc;
    printf("Group %s:\n", group->name);
    VECTOR_FOR_EACH(line, &group->help)
        if (**line && **line != '#')
            puts(*line);
    putchar('\n');
    return 0;
}

int listing_group_help(const struct options *options, const char *const *groups, size_t count,
                       struct error *err)
{
    struct arena arena = { 0 };
    struct machine *machine = NULL;
    int rc = count ? listing_open_machine(options, &arena, &machine, err)
                   : error_set(err, EINVAL, "-H needs a group, as in -H -g MEM");

    for (size_t i = 0; !rc && i < count; i++)
        rc = print_help(machine, groups[i], err);
    machine_close(machine);
    arena_free(&arena);
    return rc;
}
