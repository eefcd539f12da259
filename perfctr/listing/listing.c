#include "perfctr/listing/listing.h"

#include "common/log.h"
#include "groups/events/resolve.h"
#include "groups/events/vendor_events.h"

#include <ctype.h>
#include <regex.h>
#include <stdio.h>
#include <string.h>

struct listed_counter {
    const char *name, *line;
    const struct core_type *type;
    struct pmu *pmu;
    bool repeated; /* another core type has listed it */
    bool wanted;   /* by an event that is listed */
};

struct listing {
    struct machine *machine;
    const regex_t *filter; /* or NULL */
    VECTOR(struct listed_counter) counters;
    struct names events;
    struct map known; /* counters' names and events' lines */
    struct buffer line;
    struct error *err;
};

/* Takes the line out of the buffer. */
static char *finish_line(struct listing *l)
{
    char *line = l->line.failed ? NULL : arena_copy(&l->machine->arena, buffer_text(&l->line));

    buffer_truncate(&l->line, 0);
    return line;
}

/* CONFIG and UMASK are how GENERIC_EVENT gets its code, and LIKWID does not list them. */
static bool is_listed(const struct description *description, const struct option_definition *option,
                      const struct listed_counter *counter)
{
    return strcmp(option->name, "CONFIG") != 0 && strcmp(option->name, "UMASK") != 0 &&
           description_option(description, option->name, counter->name) == option &&
           event_option_applies(option, counter->pmu);
}

static int add_counter(struct listing *l, const struct description *description,
                       const struct counter_family *family, struct listed_counter counter)
{
    struct arena *arena = &l->machine->arena;
    const char *joint = ", ";
    int instance;

    if (!counter.name)
        return error_no_memory(l->err);
    if (description_family(description, counter.name, &instance) != family)
        return 0;
    buffer_printf(&l->line, "%s, %s", counter.name, family->title);
    VECTOR_FOR_EACH(option, &description->options)
        if (is_listed(description, option, &counter)) {
            buffer_printf(&l->line, "%s%s", joint, option->name);
            joint = "|";
        }
    if (counter.pmu->kind == PMU_CORE || counter.pmu->kind == PMU_SOFTWARE)
        buffer_printf(&l->line, "%sKERNEL", joint);

    char *line = finish_line(l);
    counter.line = line;
    counter.repeated = map_get(&l->known, counter.name) != NULL;
    return line && map_put(&l->known, arena, counter.name, line) &&
                   VECTOR_ADD(arena, &l->counters, counter)
               ? 0
               : error_no_memory(l->err);
}

static bool has_fixed_counter(const struct description *description, const char *name)
{
    VECTOR_FOR_EACH(event, &description->events)
        if (strstr(event->counters, "FIX") && counter_name_in(name, event->counters))
            return true;
    return false;
}

/* PMC0, PMC1, ...; MBOX3C0, MBOX3C1, ... for one of several instances; or only PWR1. */
static int add_instance(struct listing *l, const struct description *description,
                        const struct counter_family *family, size_t instance,
                        struct listed_counter counter)
{
    struct arena *arena = &l->machine->arena;
    bool numbered = strchr(family->pmus, '#') != NULL;
    size_t length = strlen(family->name);
    const char *stem =
        numbered ? arena_printf(arena, "%s%zu", family->name, instance) : family->name;
    int rc = stem ? 0 : error_no_memory(l->err);

    if (isdigit((unsigned char)family->name[length - 1]) ||
        (length > 3 && !strcmp(family->name + length - 3, "FIX"))) {
        counter.name = family->name;
        return instance ? 0 : add_counter(l, description, family, counter);
    }
    for (unsigned i = 0; !rc && i < family->count; i++) {
        counter.name = arena_printf(arena, "%s%s%u", stem, numbered ? "C" : "", i);
        rc = add_counter(l, description, family, counter);
    }
    if (!rc && counter.pmu->kind == PMU_SHARED &&
        (counter.name = arena_printf(arena, "%sFIX", stem)) &&
        has_fixed_counter(counter.type->description, counter.name))
        rc = add_counter(l, description, family, counter);
    return rc;
}

static int add_counters(struct listing *l, const struct core_type *type,
                        const struct description *description)
{
    VECTOR_FOR_EACH(family, &description->families) {
        struct pmu_sets pmu_sets;
        int rc = pmu_sets_of_family(l->machine, type, family, &pmu_sets, l->err);

        for (size_t i = 0; !rc && i < pmu_sets.count; i++)
            if (pmu_sets.items[i])
                rc = add_instance(
                    l, description, family, i,
                    (struct listed_counter){ .type = type, .pmu = pmu_sets.items[i]->pmu });
        if (rc && rc != -ENOTSUP)
            return rc;
    }
    return 0;
}

static int add_event_line(struct listing *l, const char *name, const struct event_definition *event,
                          const struct listed_counter *counter, const struct encoding *encoding)
{
    const struct description *description = counter->type->description;
    uint64_t code = encoding->config[0], umask = 0, value;
    const char *joint = ", ";
    struct error unused;

    pmu_get_field(counter->pmu, "event", encoding, &code, &unused);
    pmu_get_field(counter->pmu, "umask", encoding, &umask, &unused);
    buffer_printf(&l->line, "%s, 0x%llX, 0x%llX, %s", name, (unsigned long long)code,
                  (unsigned long long)umask, event->counters);
    VECTOR_FOR_EACH(option, &description->options)
        if (is_listed(description, option, counter) &&
            (value = event_option_value(option, counter->pmu, encoding))) {
            buffer_printf(&l->line, "%s%s=0x%llX", joint, option->name, (unsigned long long)value);
            joint = "|";
        }

    struct arena *arena = &l->machine->arena;
    char *line = finish_line(l);
    if (line && map_get(&l->known, line))
        return 0;
    return line && map_put(&l->known, arena, line, line) && VECTOR_ADD(arena, &l->events, line)
               ? 0
               : error_no_memory(l->err);
}

/* Lists the event if some counter can take it, and marks every such counter. */
static int add_event(struct listing *l, const struct core_type *type,
                     const struct event_definition *event)
{
    const char *name = event->spelling ? event->spelling : event->name;
    bool listed = false;

    if (l->filter && regexec(l->filter, name, 0, NULL, 0))
        return 0;
    VECTOR_FOR_EACH(counter, &l->counters) {
        struct encoding encoding;
        struct error unused;

        /* The description's own names hide the lists', and its first line hides its others. */
        if (counter->type != type || !counter_name_in(counter->name, event->counters) ||
            description_event(type->description, name, counter->name) !=
                (event->spelling ? NULL : event) ||
            event_encode(counter->pmu, event->terms, &encoding, &unused))
            continue;
        counter->wanted = true;

        int rc = listed ? 0 : add_event_line(l, name, event, counter, &encoding);
        if (rc || !l->filter)
            return rc;
        listed = true;
    }
    return 0;
}

static int gather(struct listing *l)
{
    const struct vendor_lists *lists;
    int rc = vendor_lists_load(l->machine, &lists, l->err);

    for (size_t i = 0; !rc && i < l->machine->core_type_count; i++) {
        const struct core_type *type = &l->machine->core_types[i];
        const struct description *both[] = { type->description, &lists->descriptions[i] };

        rc = add_counters(l, type, &lists->descriptions[i]);
        for (size_t j = 0; j < COUNT_OF(both); j++)
            for (size_t k = 0; !rc && k < both[j]->events.count; k++)
                rc = add_event(l, type, &both[j]->events.items[k]);
    }
    if (!rc && lists->passed_over && !lists->file_count)
        log_warning("%s has no event list for this CPU", lists->passed_over);
    return rc;
}

static void print_all(const struct listing *l)
{
    size_t count = 0;

    VECTOR_FOR_EACH(counter, &l->counters)
        count += !counter->repeated;
    printf("This architecture has %zu counters.\nCounter tags(name, type<, options>):\n", count);
    VECTOR_FOR_EACH(counter, &l->counters)
        if (!counter->repeated)
            puts(counter->line);
    printf("\n\n\nThis architecture has %zu events.\n"
           "Event tags (tag, id, umask, counters<, options>):\n",
           l->events.count);
    VECTOR_FOR_EACH(line, &l->events)
        puts(*line);
}

static void print_matches(const struct listing *l, const char *pattern)
{
    printf("Found %zu event(s) with search key %s:\n", l->events.count, pattern);
    VECTOR_FOR_EACH(line, &l->events)
        puts(*line);
    printf("\nUsable counter(s) for above event(s):\n");
    VECTOR_FOR_EACH(counter, &l->counters) {
        bool is_first = counter->wanted;

        for (const struct listed_counter *other = l->counters.items; other < counter; other++)
            is_first &= !other->wanted || strcmp(other->name, counter->name) != 0;
        if (is_first)
            puts(counter->line);
    }
}

int listing_open_machine(const struct options *options, struct arena *arena,
                         struct machine **machine, struct error *err)
{
    struct search_paths paths;
    int rc = options_search_paths(options, &paths, arena, err);

    return rc ? rc : machine_open(&linux_os, &paths, machine, err);
}

static int print_cpu_events(const struct options *options, regex_t *filter, struct error *err)
{
    struct arena arena = { 0 };
    struct listing l = { .filter = filter, .err = err };
    int rc = listing_open_machine(options, &arena, &l.machine, err);

    if (!rc)
        rc = gather(&l);
    if (!rc && l.filter)
        print_matches(&l, options->pattern);
    else if (!rc)
        print_all(&l);
    buffer_free(&l.line);
    machine_close(l.machine);
    arena_free(&arena);
    return rc;
}

int listing_print(const struct options *options, struct error *err)
{
    regex_t compiled, *filter = options->pattern ? &compiled : NULL;
    int rc = 0;

    if (filter && regcomp(filter, options->pattern, REG_EXTENDED | REG_ICASE | REG_NOSUB))
        return error_set(err, EINVAL, "-E: \"%.80s\" is not a regular expression",
                         options->pattern);
    if (options_name_gpus(options))
        listing_gpu_events(filter);
    else
        rc = print_cpu_events(options, filter, err);
    if (filter)
        regfree(filter);
    return rc;
}
