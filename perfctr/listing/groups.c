/* -a and -H. */
#include "perfctr/listing/listing.h"

#include "common/log.h"
#include "exporters/tables/table.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

static int load(const struct group_catalog *group_catalog, const char *name, struct group **group,
                struct error *err)
{
    int rc = group_catalog_load(group_catalog, name, group, err);

    return rc ? rc : group_check(*group, err);
}

int listing_groups(const struct group_catalog *group_catalog, struct error *err)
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

int listing_group_help(const struct group_catalog *group_catalog, const char *const *names,
                       size_t count, struct error *err)
{
    int rc = 0;

    for (size_t i = 0; !rc && i < count; i++)
        rc = print_help(group_catalog, names[i], err);
    return rc;
}
