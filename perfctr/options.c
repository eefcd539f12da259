#include "perfctr/options.h"

#include "common/text.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum option_id {
    OPT_CPUS,
    OPT_GROUP,
    OPT_STETHOSCOPE,
    OPT_EXECPID,
    OPT_LIST,
    OPT_SEARCH,
    OPT_EVENT_PATH,
    OPT_HELP,
    OPT_VERSION
};

static const struct option_entry {
    const char *letter, *word; /* either may be empty */
    const char *value;         /* empty for a flag */
    const char *help;
} entries[] = {
    [OPT_CPUS] = { "c", "", "LIST", "CPUs to measure, as in 0,4-7 (default: all allowed)" },
    [OPT_GROUP] = { "g", "group", "GROUP", "A group's name or path, or EVENT[:COUNTER],..." },
    [OPT_STETHOSCOPE] = { "S", "", "TIME", "Count for this long, as in 2s or 500ms" },
    [OPT_EXECPID] = { "", "execpid", "", "Count only the command, its threads and its children" },
    [OPT_LIST] = { "e", "", "", "List the counters and events of this machine" },
    [OPT_SEARCH] = { "E", "", "PATTERN", "List the events whose names match, and their counters" },
    [OPT_EVENT_PATH] = { "", "event-path", "DIR", "A folder of the vendor's event lists" },
    [OPT_HELP] = { "h", "help", "", "Show this help" },
    [OPT_VERSION] = { "v", "version", "", "Show the version" },
};

void options_print_help(void)
{
    printf("Usage: %s [OPTION]... -g GROUP COMMAND [ARGUMENT]...\n"
           "       %s [OPTION]... -g GROUP -S TIME\n\n"
           "Reads performance counters around a command, or for a time.\n\n",
           program_invocation_short_name, program_invocation_short_name);
    for (const struct option_entry *entry = entries; entry < entries + COUNT_OF(entries); entry++) {
        char names[64];

        snprintf(names, sizeof names, "%s%s%s%s%s %s", *entry->letter ? "-" : "", entry->letter,
                 *entry->letter && *entry->word ? ", " : "", *entry->word ? "--" : "", entry->word,
                 entry->value);
        printf("  %-20s%s\n", names, entry->help);
    }
    printf("\n`hpmon groups` lists this machine's groups.\n");
}

static const struct option_entry *find_entry(const char *argument)
{
    const char *name = argument + (argument[1] == '-' ? 2 : 1);

    for (size_t i = 0; *name && i < COUNT_OF(entries); i++)
        if (!strcmp(name, entries[i].letter) || !strcmp(name, entries[i].word))
            return &entries[i];
    return NULL;
}

static int parse_time(const char *text, int64_t *ns, struct error *err)
{
    int rc = text_to_duration(text, ns, err);

    return rc || *ns > 0 ? rc : error_set(err, EINVAL, "the time must be above zero");
}

static int add_event_path(struct options *options, const char *folder, struct error *err)
{
    struct stat status;

    if (stat(folder, &status))
        return error_set(err, EINVAL, "%s: %s", folder, strerror(errno));
    if (!S_ISDIR(status.st_mode))
        return error_set(err, EINVAL, "%s is not a folder", folder);
    if (options->event_path_count == MAX_EVENT_PATHS)
        return error_set(err, E2BIG, "it may be given %d times", MAX_EVENT_PATHS);
    options->event_paths[options->event_path_count++] = folder;
    return 0;
}

int options_search_paths(const struct options *options, struct search_paths *paths,
                         struct arena *arena, struct error *err)
{
    *paths = (struct search_paths){ 0 };
    for (size_t i = 0; i < options->event_path_count; i++)
        if (!VECTOR_ADD(arena, &paths->events, options->event_paths[i]))
            return error_no_memory(err);
    return search_paths_for_user(paths, arena, err);
}

static int apply(struct options *options, enum option_id id, const char *value, struct error *err)
{
    switch (id) {
    case OPT_CPUS:
        options->cpus = value;
        break;
    case OPT_GROUP:
        if (options->group)
            return error_set(err, EINVAL, "a run measures one group or event string");
        options->group = value;
        break;
    case OPT_STETHOSCOPE:
        return parse_time(value, &options->stethoscope_ns, err);
    case OPT_EXECPID:
        options->only_command = true;
        break;
    case OPT_LIST:
    case OPT_SEARCH:
        options->action = ACTION_LIST;
        options->pattern = *value ? value : NULL;
        break;
    case OPT_EVENT_PATH:
        return add_event_path(options, value, err);
    case OPT_HELP:
        options->action = ACTION_HELP;
        break;
    case OPT_VERSION:
        options->action = ACTION_VERSION;
        break;
    }
    return 0;
}

/* Takes one option, and its value, off the front. */
static int parse_option(struct options *options, char ***next, struct error *err)
{
    const char *argument = *(*next)++, *value = "";
    const struct option_entry *entry = find_entry(argument);

    if (!entry) {
        error_record(err, EINVAL, "unknown option %s", argument);
        return error_remedy(err, "see --help; an option and its value are separate words");
    }
    if (*entry->value) {
        value = *(*next)++;
        if (!value || !*value || *value == '-')
            return error_set(err, EINVAL, "%s needs a %s after it", argument, entry->value);
    }
    return apply(options, (enum option_id)(entry - entries), value, err)
               ? error_prefix(err, "%s", argument)
               : 0;
}

static int check_measurement(const struct options *options, struct error *err)
{
    if (!options->group) {
        error_record(err, EINVAL, "there is nothing to count");
        return error_remedy(err, "name a group or events with -g; `hpmon groups` lists the groups");
    }
    if (!options->command && options->only_command)
        return error_set(err, EINVAL, "--execpid needs a command to count");
    if (!options->command && !options->stethoscope_ns) {
        error_record(err, EINVAL, "there is no command to measure");
        return error_remedy(err, "put one after the options, or give a time with -S");
    }
    return 0;
}

int options_parse(struct options *options, char **argv, struct error *err)
{
    char **next = *argv ? argv + 1 : argv;

    *options = (struct options){ *next ? ACTION_MEASURE : ACTION_HELP };
    while (*next && **next == '-' && strcmp(*next, "--") != 0) {
        int rc = parse_option(options, &next, err);
        if (rc)
            return rc;
    }
    if (*next && !strcmp(*next, "--"))
        next++;
    options->command = *next ? next : NULL;
    return options->action == ACTION_MEASURE ? check_measurement(options, err) : 0;
}
