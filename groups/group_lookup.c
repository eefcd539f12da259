/* What a person means by the text after -g. */
#include "groups/group.h"

#include "groups/events/vendor_events.h"

#include <string.h>
#include <unistd.h>

/* pmu/terms/, with or without perf's modifiers. */
static bool has_perf_form(const char *text)
{
    const char *first = strchr(text, '/'), *last = strrchr(text, '/');

    return first && first != text && *text != '.' && strchr(first + 1, '/') == last &&
           !last[1 + strspn(last + 1, "uk")];
}

static bool is_event_string(const char *text)
{
    bool is_path = strchr(text, '/') && !access(text, F_OK);

    return !is_path && (strpbrk(text, ":,") || has_perf_form(text));
}

/* 1 if some core type knows the name, 0 if none does, or the failure to read the lists. */
static int is_event_name(struct machine *machine, const char *name, struct error *err)
{
    const struct vendor_lists *lists;
    const struct description *listed = NULL;
    struct error ours; /* err still explains why the name is no group */

    for (size_t type = 0; type < machine->core_type_count; type++)
        if (description_event(machine->core_types[type].description, name, NULL))
            return 1;
    if (vendor_lists_load(machine, &lists, &ours)) {
        *err = ours;
        return error_negative(err->code);
    }
    return vendor_event_find(machine, machine->core_types, NULL, &name, &listed, &ours) || listed;
}

/* A lone word is a group or its file before it is an event. */
int group_lookup(struct machine *machine, const char *text, struct group **out, struct error *err)
{
    const struct group_options options = { 0 };

    if (!is_event_string(text)) {
        int rc = group_load(machine, text, &options, out, err);
        if (rc != -ENOENT || strchr(text, '/') || strcasestr(text, ".txt"))
            return rc;
        if ((rc = is_event_name(machine, text, err)) < 0)
            return rc;
        if (!rc && !strchr(text, '.')) {
            vendor_lists_advise(machine, err);
            return -ENOENT;
        }
    }
    return group_from_events(machine, text, &options, out, err);
}

/* A hybrid has the groups of any of its core types. */
int group_list(struct machine *machine, struct names *names, struct error *err)
{
    int rc = 0;

    for (size_t i = 0; !rc && i < machine->core_type_count; i++)
        rc = group_file_list(&machine->catalogue, machine->core_types[i].description, names, err);
    return rc;
}
