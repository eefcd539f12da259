/* Which files in the folders of event lists are this CPU's. Another CPU's codes would count
 * something else, so wherever a mapfile.csv speaks of a folder, it decides. */
#include "groups/events/vendor_files.h"

#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 3, MAX_FOLDERS = 4096, MAX_PATTERN_BYTES = 200, MAX_PATTERN_REPEATS = 4 };

struct search {
    const struct machine *machine;
    struct catalogue catalogue;
    struct vendor_files *files;
    int folders_seen;
    bool saw_map;
    struct error *err;
};

struct map_row {
    const char *cpu, *path, *type, *role;
};

static int add_file(struct search *s, const char *path, const char *role)
{
    return path && VECTOR_ADD(s->catalogue.arena, s->files, (struct vendor_file){ path, role })
               ? 0
               : error_no_memory(s->err);
}

static bool ends_with(const char *text, const char *end)
{
    size_t length = strlen(text), tail = strlen(end);

    return length >= tail && !strcasecmp(text + length - tail, end);
}

/* The whole paths of a folder's JSON files. */
static int list_json(struct search *s, const char *folder, struct names *paths)
{
    struct names entries = { 0 };
    int rc = catalogue_list(&s->catalogue, folder, "", &entries, s->err);

    VECTOR_FOR_EACH(entry, &entries) {
        const char *path = arena_printf(s->catalogue.arena, "%s/%s", folder, *entry);

        if (!path || (ends_with(path, ".json") && !VECTOR_ADD(s->catalogue.arena, paths, path)))
            return error_no_memory(s->err);
    }
    return rc;
}

/* regcomp() takes exponential time and memory for stacked repeats, counts and back references. */
static bool is_plain_pattern(const char *pattern)
{
    int repeats = 0;

    for (const char *c = pattern; (c = strpbrk(c, "*+?")); c++)
        repeats++;
    return strlen(pattern) <= MAX_PATTERN_BYTES && repeats <= MAX_PATTERN_REPEATS &&
           !strpbrk(pattern, "{\\");
}

/* x86 rows are patterns for VENDOR-FAMILY-MODEL[-STEPPING]; Arm rows are values of MIDR_EL1. */
static bool is_this_cpu(const struct identity *cpu, const char *pattern)
{
    char text[256];
    uint64_t midr;
    regex_t regex;
    bool matches = false;

    if (!strcmp(cpu->vendor, "ARM"))
        return text_to_u64(pattern, 0, &midr) && midr >> 24 == cpu->family &&
               (midr >> 4 & 0xfff) == cpu->model;
    snprintf(text, sizeof text, "^(%s)$", pattern);
    if (regcomp(&regex, text, REG_EXTENDED | REG_ICASE | REG_NOSUB))
        return false;
    for (int digits = 1; digits <= 2; digits++) {
        snprintf(text, sizeof text, "%.64s-%u-%0*X-%X", cpu->vendor, (unsigned)cpu->family, digits,
                 (unsigned)cpu->model, (unsigned)cpu->stepping);
        matches |= !regexec(&regex, text, 0, NULL, 0);
        *strrchr(text, '-') = '\0';
        matches |= !regexec(&regex, text, 0, NULL, 0);
    }
    regfree(&regex);
    return matches;
}

static bool parse_row(char *line, struct map_row *row)
{
    const char *columns[7];

    for (size_t i = 0; i < COUNT_OF(columns); i++)
        columns[i] = line ? text_trim(strsep(&line, ",")) : "";
    *row = (struct map_row){ columns[0], columns[2] + (*columns[2] == '/'), columns[3] };
    if (*columns[6]) /* the events keep their role, and outlive the line */
        row->role = !strcasecmp(columns[6], "Core")            ? "cpu_core"
                    : !strcasecmp(columns[6], "Atom")          ? "cpu_atom"
                    : !strcasecmp(columns[6], "LowPower_Atom") ? "cpu_lowpower"
                                                               : "another";
    return *row->cpu != '#' && (strcasestr(row->type, "uncore") || !strcasecmp(row->type, "core") ||
                                !strcasecmp(row->type, "hybridcore"));
}

static int add_mapped(struct search *s, const char *path, const char *role)
{
    struct names paths = { 0 };

    if (ends_with(path, ".json"))
        return add_file(s, path, role);

    int rc = list_json(s, path, &paths);
    for (size_t i = 0; !rc && i < paths.count; i++)
        rc = add_file(s, paths.items[i], NULL);
    return rc;
}

/* Takes this CPU's files that lie within a folder from the map in `root`, if there is one. */
static int follow_map(struct search *s, const char *root, const char *within)
{
    const char *map = arena_printf(s->catalogue.arena, "%s/" MAP_FILE, root);
    bool decided = false;
    struct lines lines;
    struct map_row row;
    int rc = map ? catalogue_read(&s->catalogue, map, &lines, s->err) : error_no_memory(s->err);

    if (rc)
        return rc == -ENOENT || rc == -ENOTDIR || rc == -EACCES ? 0 : rc;
    for (char *line; !rc && (line = lines_next(&lines));) {
        if (!parse_row(line, &row))
            continue;
        if (!is_plain_pattern(row.cpu))
            return error_set(s->err, E2BIG,
                             "%s:%d: a CPU's pattern is limited to %d bytes and %d of * + ?, "
                             "and may have neither { nor \\",
                             map, lines.number, MAX_PATTERN_BYTES, MAX_PATTERN_REPEATS);

        const char *path = arena_printf(s->catalogue.arena, "%s/%s", root, row.path);
        if (!path)
            return error_no_memory(s->err);

        const char *rest = text_after(path, within);
        bool inside = rest && (!*rest || *rest == '/');
        s->saw_map |= inside;
        if (decided || !is_this_cpu(&s->machine->identity, row.cpu))
            continue;
        /* Intel has a row for each file. Linux has one for each folder, and the first wins. */
        decided = !ends_with(path, ".json");
        rc = inside ? add_mapped(s, path, row.role) : 0;
    }
    return rc;
}

static int follow_maps_above(struct search *s, const char *folder)
{
    char *root = arena_copy(s->catalogue.arena, folder), *slash;

    if (!root)
        return error_no_memory(s->err);

    int rc = follow_map(s, root, folder);
    for (int up = 0; !rc && !s->saw_map && up < MAX_DEPTH && (slash = strrchr(root, '/')); up++) {
        *slash = '\0';
        rc = follow_map(s, root, folder);
    }
    return rc;
}

static int follow_maps_below(struct search *s, const char *folder, int depth)
{
    struct names entries = { 0 };
    int rc = catalogue_list(&s->catalogue, folder, "", &entries, s->err);

    if (!rc && names_find(&entries, MAP_FILE) >= 0)
        return follow_map(s, folder, folder);
    for (size_t i = 0; !rc && depth < MAX_DEPTH && i < entries.count; i++) {
        const char *path = arena_printf(s->catalogue.arena, "%s/%s", folder, entries.items[i]);

        if (++s->folders_seen > MAX_FOLDERS) {
            error_record(s->err, E2BIG, "the folder has over %d entries to search", MAX_FOLDERS);
            return error_remedy(s->err, "name the folder that holds " MAP_FILE);
        }
        rc = path ? follow_maps_below(s, path, depth + 1) : error_no_memory(s->err);
    }
    return rc;
}

/* Intel names a hybrid's files after its cores: Golden Cove, Gracemont. */
static const char *role_by_name(const struct machine *machine, const char *path)
{
    if (!machine->core_types[0].pmu || !text_after(machine->core_types[0].pmu->name, "cpu_"))
        return NULL;
    return ends_with(path, "cove_core.json")   ? "cpu_core"
           : ends_with(path, "mont_core.json") ? "cpu_atom"
                                               : NULL;
}

/* Without a map, whoever put the files there vouches for them, as long as they are one CPU's. */
static int add_unmapped(struct search *s, const char *folder)
{
    struct names paths = { 0 }, roles = { 0 };
    bool has_arm_common = false;
    int rc = folder ? list_json(s, folder, &paths) : error_no_memory(s->err);

    VECTOR_FOR_EACH(path, &paths)
        has_arm_common |= ends_with(*path, "/" ARM_COMMON_FILE);
    for (size_t i = 0; !rc && i < paths.count; i++) {
        const char *path = paths.items[i], *role = role_by_name(s->machine, path);

        if (has_arm_common &&
            (ends_with(path, "/" ARM_COMMON_FILE) || ends_with(path, "/recommended.json")))
            continue; /* what any Arm core may have, not what this one has */
        if (ends_with(path, "_core.json") && names_find(&roles, role ? role : "") >= 0) {
            error_record(s->err, EINVAL, "the folder has the lists of several kinds of core");
            return error_remedy(s->err, "keep only this CPU's, or the whole tree with " MAP_FILE);
        }
        if (ends_with(path, "_core.json") &&
            !VECTOR_ADD(s->catalogue.arena, &roles, role ? role : ""))
            return error_no_memory(s->err);
        rc = add_file(s, path, role);
    }
    return rc;
}

static int search_folder(struct search *s, const char *folder)
{
    const char *const own[] = { ".", "events", s->machine->description->name };
    int rc = follow_maps_above(s, folder);

    for (size_t i = 0; !rc && !s->saw_map && i < COUNT_OF(own); i++)
        rc =
            add_unmapped(s, i ? arena_printf(s->catalogue.arena, "%s/%s", folder, own[i]) : folder);
    return rc || s->saw_map ? rc : follow_maps_below(s, folder, 0);
}

int vendor_files_find(struct machine *machine, struct arena *arena, struct vendor_files *files,
                      const char **passed_over, struct error *err)
{
    VECTOR_FOR_EACH(written, &machine->catalogue.paths.events) {
        struct search s = { machine, { machine->os, arena }, files, .err = err };
        /* A link to one CPU's folder leads to the map above that folder. */
        char *real = realpath(*written, NULL);
        const char *folder = arena_copy(&machine->arena, real ? real : *written);
        size_t before = files->count;

        free(real);
        if (!folder)
            return error_no_memory(err);
        if (search_folder(&s, folder))
            return catalogue_blame(err, *written);
        if (s.saw_map && files->count == before && !*passed_over)
            *passed_over = folder;
    }
    return 0;
}
