/* The JSON of event lists: Intel's {"Events": [...]}, and Linux's bare arrays. */
#include "groups/events/vendor_files.h"

#include <ctype.h>
#include <jansson.h>
#include <string.h>

enum { MAX_LIST_BYTES = 32 * 1024 * 1024 };

struct vendor_reader {
    struct machine *machine;
    struct vendor_lists *lists;
    struct arena scratch;
    struct map seen;
    json_t *standard; /* Arm's common events by their spelling; NULL until one is needed */
    struct error *err;
};

static int parse_file(struct vendor_reader *r, const char *path, json_t **document)
{
    const struct system_ops *os = r->machine->os;
    struct buffer bytes = { 0 };
    json_error_t syntax;
    int rc = os->read_file(os, path, MAX_LIST_BYTES, &bytes);
    const char *text = buffer_text(&bytes), *after_mark = text_after(text, "\xef\xbb\xbf");

    *document = NULL;
    if (rc == -EFBIG)
        error_record(r->err, EFBIG, "%s: a list is limited to %d bytes", path, MAX_LIST_BYTES);
    else if (rc)
        error_record(r->err, -rc, "%s: %s", path, strerror(-rc));
    else if (!(*document = json_loads(after_mark ? after_mark : text, 0, &syntax)))
        rc = error_set(r->err, EINVAL, "%s:%d: %s", path, syntax.line, syntax.text);
    buffer_free(&bytes);
    return rc;
}

static const char *text_of(const json_t *entry, const char *key)
{
    return json_string_value(json_object_get(entry, key));
}

static int read_standard_file(struct vendor_reader *r, const char *path)
{
    json_t *document = NULL;
    int rc = path ? parse_file(r, path, &document) : error_no_memory(r->err);

    for (size_t i = 0; !rc && i < json_array_size(document); i++) {
        json_t *entry = json_array_get(document, i);
        const char *name = text_of(entry, "EventName");

        if (!name && !(name = text_of(entry, "MetricName")))
            continue;
        if (json_object_set(r->standard, vendor_spelling(&r->scratch, name), entry))
            rc = error_no_memory(r->err);
    }
    json_decref(document);
    return rc;
}

/* They lie beside the map, up to two folders above a CPU's. */
static int read_standard_events(struct vendor_reader *r, const char *path)
{
    const struct catalogue catalogue = { r->machine->os, &r->scratch };
    char *folder = arena_copy(&r->scratch, path), *slash;

    if (!folder || !(r->standard = json_object()))
        return error_no_memory(r->err);
    for (int up = 0; up <= 2 && (slash = strrchr(folder, '/')); up++) {
        struct names entries = { 0 }, lists = { 0 };

        *slash = '\0';

        int rc = catalogue_list(&catalogue, folder, "", &entries, r->err);
        if (!rc && names_find(&entries, MAP_FILE) < 0 && names_find(&entries, ARM_COMMON_FILE) < 0)
            continue;
        if (!rc)
            rc = catalogue_list(&catalogue, folder, ".json", &lists, r->err);
        for (size_t i = 0; !rc && i < lists.count; i++)
            rc = read_standard_file(
                r, arena_printf(&r->scratch, "%s/%s.json", folder, lists.items[i]));
        return rc;
    }
    return 0;
}

/* The first list to have a name keeps it. */
static int add_event(struct vendor_reader *r, const struct vendor_event *event)
{
    char *key = arena_printf(&r->scratch, "%s/%s/%s", event->role ? event->role : "",
                             event->unit ? event->unit : "", event->name);

    if (key && map_get(&r->seen, key))
        return 0;
    return key && map_put(&r->seen, &r->scratch, key, key) &&
                   VECTOR_ADD(&r->machine->arena, &r->lists->events, *event)
               ? 0
               : error_no_memory(r->err);
}

/* Without Arm's common file, the kernel may still know the event by its name. */
static int add_by_kernel_name(struct vendor_reader *r, const char *name)
{
    struct arena *arena = &r->machine->arena;
    char *alias = arena_copy(arena, name);
    struct vendor_event event = { arena_copy(arena, name), vendor_spelling(arena, name),
                                  .terms = alias };

    if (!alias || !event.name || !event.spelling)
        return error_no_memory(r->err);
    for (char *c = alias; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return add_event(r, &event);
}

static int read_entry(struct vendor_reader *r, const struct vendor_file *file, json_t *entry)
{
    const char *reference = text_of(entry, "ArchStdEvent");
    int rc = reference && !r->standard ? read_standard_events(r, file->path) : 0;

    if (rc)
        return rc;
    if (reference) {
        const char *key = vendor_spelling(&r->scratch, reference);
        json_t *standard = key ? json_object_get(r->standard, key) : NULL;

        if (!key || (standard && json_object_update_missing(entry, standard)))
            return error_no_memory(r->err);
        if (!standard && !json_object_get(entry, "MetricExpr"))
            return add_by_kernel_name(r, reference);
    }

    /* Metrics have no event name, and a Compat event is for a device that the map does not name. */
    const char *name = text_of(entry, "EventName");
    if (!name || !*name || json_object_get(entry, "Compat"))
        return 0;

    struct vendor_event event = { arena_copy(&r->machine->arena, name), .role = file->role };
    bool on_intel = !strcmp(r->machine->identity.vendor, "GenuineIntel");
    return event.name && vendor_entry_translate(entry, on_intel, &r->machine->arena, &event)
               ? add_event(r, &event)
               : error_no_memory(r->err);
}

/* What can be told of a file that no map vouches for. */
static bool is_other_vendors(const json_t *document, const struct identity *cpu)
{
    const char *copyright = text_of(json_object_get(document, "Header"), "Copyright");

    if (copyright && strstr(copyright, "Intel"))
        return strcmp(cpu->vendor, "GenuineIntel") != 0;
    return text_of(json_array_get(document, 0), "ArchStdEvent") && strcmp(cpu->vendor, "ARM") != 0;
}

static int read_list(struct vendor_reader *r, const struct vendor_file *file)
{
    json_t *document;
    int rc = parse_file(r, file->path, &document);

    if (rc) /* a map also names files that few people fetch */
        return rc == -ENOENT ? 0 : rc;

    json_t *entries = json_is_array(document) ? document : json_object_get(document, "Events");
    if (is_other_vendors(document, &r->machine->identity)) {
        entries = NULL;
        if (!(r->lists->passed_over = arena_copy(&r->machine->arena, file->path)))
            rc = error_no_memory(r->err);
    }
    r->lists->file_count += entries != NULL;
    for (size_t i = 0; !rc && i < json_array_size(entries); i++)
        rc = read_entry(r, file, json_array_get(entries, i));
    json_decref(document);
    return rc;
}

int vendor_files_read(struct machine *machine, struct vendor_lists *lists, struct error *err)
{
    struct vendor_reader r = { machine, lists, .err = err };
    struct vendor_files files = { 0 };
    int rc = vendor_files_find(machine, &r.scratch, &files, &lists->passed_over, err);

    for (size_t i = 0; !rc && i < files.count; i++)
        rc = read_list(&r, &files.items[i]);
    json_decref(r.standard);
    arena_free(&r.scratch);
    return rc;
}
