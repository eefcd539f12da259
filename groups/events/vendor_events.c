/* Gives the lists' events their counters, and looks names up among them. */
#include "groups/events/vendor_files.h"

#include "groups/events/spec.h"
#include "groups/machine/pmu_set.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* True if the text, up to a "|", is the unit's name, alone or with a number or "#" for one. */
static bool names_unit(const char *text, const char *unit)
{
    const char *rest = text_after(text, unit);

    if (rest && *rest == '_')
        rest += 1 + strspn(rest + 1, "#0123456789");
    return rest && (!*rest || *rest == '|');
}

/* True if the family's PMUs include the unit, and this kernel has none of its other alternatives:
 * a client's MBOX may mean the free-running counters, which take other codes. */
static bool serves_unit(const struct machine *m, const struct counter_family *family,
                        const char *unit)
{
    bool included = false;

    for (const char *pmu = family->pmus; pmu; pmu = strchr(pmu, '|')) {
        pmu += *pmu == '|';
        included |= names_unit(pmu, unit);
    }
    for (size_t i = 0; included && i < m->pmus.names.count; i++)
        included = pmu_number_in_pattern(family->pmus, m->pmus.names.items[i]) < 0 ||
                   names_unit(m->pmus.names.items[i], unit);
    return included;
}

/* LIKWID's name for the unit's counters if it has one, and else the kernel's in capitals. */
static const char *name_family(struct arena *arena, const struct description *description,
                               const char *unit)
{
    static const char *const usual[][2] = {
        { "uncore_cbox", "CBOX" }, { "uncore_cha", "CBOX" }, { "uncore_imc", "MBOX" },
        { "uncore_ha", "BBOX" },   { "uncore_pcu", "WBOX" }, { "uncore_qpi", "QBOX" },
        { "amd_l3", "CPMC" },      { "amd_df", "DFC" },      { "amd_umc", "UMC" },
    };
    const char *bare = text_after(unit, "uncore_");

    for (size_t i = 0; i < COUNT_OF(usual); i++)
        if (!strcmp(unit, usual[i][0]) && !description_family(description, usual[i][1], NULL))
            return usual[i][1];

    const char *name = vendor_spelling(arena, bare ? bare : unit);
    bool fits = name && !isdigit((unsigned char)unit[strlen(unit) - 1]) &&
                !description_family(description, name, NULL);
    return !name || fits ? name : arena_printf(arena, "%s_BOX", name);
}

/* The families that count a unit, between "|". Adds one if there is none. */
static const char *families_of_unit(struct machine *m, struct description *description,
                                    const char *unit)
{
    const char *list = NULL;

    VECTOR_FOR_EACH(family, &description->families)
        if (serves_unit(m, family, unit) &&
            description_family(description, family->name, NULL) == family &&
            !(list = list ? arena_printf(&m->arena, "%s|%s", list, family->name) : family->name))
            return NULL;
    if (list)
        return list;

    struct counter_family family = {
        name_family(&m->arena, description, unit),
        names_find(&m->pmus.names, unit) >= 0 ? unit : arena_printf(&m->arena, "%s_#", unit),
        .count = 4,
        .per_socket = !strcmp(unit, "amd_umc"),
        .title = arena_printf(&m->arena, "Counters of %s", unit),
    };
    return family.name && family.pmus && family.title &&
                   VECTOR_ADD(&m->arena, &description->families, family)
               ? family.name
               : NULL;
}

static bool is_for_type(const struct machine *m, const struct core_type *type,
                        const struct vendor_event *event)
{
    const char *pmu = type->pmu ? type->pmu->name : "cpu";

    if (event->unit)
        return true;
    if (event->role) /* a hybrid model that has only its large cores calls their PMU "cpu" */
        return !strcmp(event->role, strcmp(pmu, "cpu") ? pmu : "cpu_core");
    /* The lists were chosen by the first CPU's model. */
    return cpuset_has(&type->cpus, cpuset_next(&m->cpus, 0));
}

static bool add_core_family(struct machine *m, struct description *description, const char *name,
                            const char *title)
{
    return description_family(description, name, NULL) ||
           VECTOR_ADD(&m->arena, &description->families,
                      (struct counter_family){ name, "core", 4, .title = title });
}

static bool describe_type(struct machine *m, struct vendor_lists *lists, size_t type)
{
    struct description *description = &lists->descriptions[type];

    *description = *m->core_types[type].description;
    memset(&description->events, 0, sizeof description->events);
    memset(&description->families, 0, sizeof description->families);
    VECTOR_FOR_EACH(family, &m->core_types[type].description->families)
        if (!VECTOR_ADD(&m->arena, &description->families, *family))
            return false;
    VECTOR_FOR_EACH(event, &lists->events) {
        if (!event->terms || !is_for_type(m, &m->core_types[type], event))
            continue;

        struct event_definition definition = { event->name,
                                               event->counters ? event->counters : "PMC",
                                               event->terms, .spelling = event->spelling };
        if (event->unit)
            definition.counters = families_of_unit(m, description, event->unit);
        else if (!add_core_family(m, description, "PMC", "Core-local general purpose counters") ||
                 (event->counters && !add_core_family(m, description, "FIXC", "Fixed counters")))
            return false;
        if (!definition.counters || !VECTOR_ADD(&m->arena, &description->events, definition))
            return false;
    }
    return true;
}

static int load(struct machine *m, struct vendor_lists *lists, struct error *err)
{
    int rc = vendor_files_read(m, lists, err);

    for (size_t type = 0; !rc && type < m->core_type_count; type++)
        if (!describe_type(m, lists, type))
            rc = error_no_memory(err);
    return rc;
}

int vendor_lists_load(struct machine *machine, const struct vendor_lists **out, struct error *err)
{
    if (!machine->vendor_lists) {
        struct vendor_lists *lists = ARENA_NEW(&machine->arena, struct vendor_lists);

        if (!lists ||
            (load(machine, lists, err) && !(lists->problem = machine_keep_error(machine, err))))
            return error_no_memory(err);
        machine->vendor_lists = lists;
    }
    *out = machine->vendor_lists;
    if (!(*out)->problem)
        return 0;
    *err = *(*out)->problem;
    return error_prefix(err, "cannot read the event lists");
}

enum likeness { UNLIKE, WITHOUT_PREFIX, RESPELLED, EXACT };

static enum likeness compare_names(const char *name, const char *spelling, const char *typed,
                                   const char *typed_spelling)
{
    const char *unit = text_after(spelling, "UNC_"), *rest = unit ? strchr(unit, '_') : NULL;

    return !strcasecmp(name, typed)                    ? EXACT
           : !strcmp(spelling, typed_spelling)         ? RESPELLED
           : rest && !strcmp(rest + 1, typed_spelling) ? WITHOUT_PREFIX
                                                       : UNLIKE;
}

/* The lists have the name, but gave this core type no event of it. */
static int explain_unusable(const struct machine *m, const struct core_type *type,
                            const char *typed, const char *spelling, struct error *err)
{
    int rc = 0;

    VECTOR_FOR_EACH(event, &m->vendor_lists->events) {
        if (compare_names(event->name, event->spelling, typed, spelling) == UNLIKE)
            continue;
        if (is_for_type(m, type, event))
            return error_set(err, EINVAL, "%s", event->problem);
        rc = error_set(err, ENOTSUP, "the event belongs to another core type");
    }
    return rc;
}

int vendor_event_find(struct machine *machine, const struct core_type *type, const char *counter,
                      const char **name, const struct description **description, struct error *err)
{
    const struct vendor_lists *lists;
    const struct event_definition *best = NULL, *rival = NULL;
    const char *spelling = vendor_spelling(&machine->arena, *name);
    unsigned best_rank = 0;

    if (!spelling)
        return error_no_memory(err);

    int rc = vendor_lists_load(machine, &lists, err);
    if (rc)
        return rc;

    const struct description *listed = &lists->descriptions[type - machine->core_types];
    VECTOR_FOR_EACH(event, &listed->events) {
        unsigned rank = compare_names(event->name, event->spelling, *name, spelling);

        if (rank && counter && counter_name_in(counter, event->counters))
            rank += EXACT;
        if (rank > best_rank) {
            best = event;
            rival = NULL;
            best_rank = rank;
        } else if (rank && rank == best_rank) {
            rival = event;
        }
    }
    if (!best)
        return explain_unusable(machine, type, *name, spelling, err);
    if (rival && strcmp(rival->name, best->name) != 0) {
        error_record(err, EINVAL, "the name may mean %s or %s", best->name, rival->name);
        return error_remedy(err, "write the whole name, or add the event's counter");
    }
    *name = best->name;
    *description = listed;
    return 0;
}

void vendor_lists_advise(const struct machine *machine, struct error *err)
{
    const struct vendor_lists *lists = machine->vendor_lists;
    const struct names *folders = &machine->catalogue.paths.events;
    const char *folder = folders->count ? folders->items[folders->count - 1] : "event_paths";
    const char *joint = !*err->remedy ? "" : strchr(err->remedy, '?') ? " " : "; ";
    char first[sizeof err->remedy];

    snprintf(first, sizeof first, "%s", err->remedy);
    if (lists && lists->file_count)
        error_remedy(err, "%s%s`hpmon-perfctr -e` lists the events, with the vendor's", first,
                     joint);
    else if (lists && lists->passed_over)
        error_remedy(err, "%s%s%s has no event list for this CPU; lists in %s load without a flag",
                     first, joint, lists->passed_over, folder);
    else
        error_remedy(err,
                     "%s%sthe vendor's event lists (Intel's perfmon or Linux's pmu-events) load "
                     "without a flag from %s",
                     first, joint, folder);
}
