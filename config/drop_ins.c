/* A config file and the files of the folder conf.d beside it. */
#include "config/config.h"

#include "config/document.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DROP_INS = 64 };

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Adds the paths in the order of their bytes, which no locale changes. */
static int list_drop_ins(const struct system_ops *host, const char *beside, struct arena *arena,
                         struct names *paths, struct error *err)
{
    const char *slash = strrchr(beside, '/');
    const char *folder =
        arena_printf(arena, "%.*sconf.d", slash ? (int)(slash + 1 - beside) : 0, beside);
    struct names names = { 0 };
    int rc = folder ? host->list_folder(host, folder, arena, &names) : -ENOMEM;

    if (rc == -ENOMEM)
        return error_no_memory(err);
    if (rc && rc != -ENOENT)
        return error_set(err, -rc, "%s: cannot read the folder: %s", folder, strerror(-rc));
    VECTOR_FOR_EACH(name, &names) {
        if (fnmatch("*.yaml", *name, FNM_CASEFOLD) && fnmatch("*.yml", *name, FNM_CASEFOLD))
            continue;
        if (paths->count == MAX_DROP_INS)
            return error_set(err, EINVAL, "%s: there are more than %d files", folder, MAX_DROP_INS);

        const char *path = arena_printf(arena, "%s/%s", folder, *name);
        if (!path || !VECTOR_ADD(arena, paths, path))
            return error_no_memory(err);
    }
    if (paths->count)
        qsort(paths->items, paths->count, sizeof *paths->items, compare_names);
    return 0;
}

int config_add_file(struct config *config, const struct system_ops *host, const char *path,
                    struct error *err)
{
    struct buffer file = { 0 };
    int rc = host->read_file(host, path, DOCUMENT_MAX_BYTES, &file);

    if (rc && rc != -EFBIG) /* the parser refuses a file that is too large */
        error_record(err, -rc, "%s: cannot read the config: %s", path, strerror(-rc));
    else
        rc = config_parse(config, path, file.data, file.length, err);
    buffer_free(&file);
    if (rc)
        return rc;

    const char *copy = arena_copy(&config->arena, path);
    return copy && VECTOR_ADD(&config->arena, &config->files, copy) ? 0 : error_no_memory(err);
}

int config_add_drop_ins(struct config *config, const struct system_ops *host, const char *beside,
                        struct error *err)
{
    struct names paths = { 0 };
    int rc = list_drop_ins(host, beside, &config->arena, &paths, err);

    for (size_t i = 0; !rc && i < paths.count; i++)
        rc = config_add_file(config, host, paths.items[i], err);
    return rc;
}
