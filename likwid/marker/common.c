#include "likwid/marker/common.h"

#include "common/log.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void marker_complain(const char *tag, const char *what)
{
    enum { MOST_COMPLAINTS = 20 };
    static atomic_uint_least64_t complaints;
    uint64_t number = ++complaints;

    if (number <= MOST_COMPLAINTS)
        log_warning("the region %.200s %s", tag, what);
    if (number == MOST_COMPLAINTS)
        log_warning("further mistakes with regions are not reported");
}

void marker_warn_if_incomplete(const char *tag, bool has_calls, bool is_running)
{
    if (!has_calls)
        log_warning("the region %.200s was never completed, and is left out", tag);
    else if (is_running)
        log_warning("the region %.200s is still running; that call is left out", tag);
}

const char *marker_absolute_path(struct arena *arena, const char *path)
{
    char *here = *path == '/' ? NULL : realpath(".", NULL);
    const char *copy = here ? arena_printf(arena, "%s/%s", here, path) : arena_copy(arena, path);

    free(here);
    return copy;
}

/* The time tells apart processes that have one number, in turn or in different containers. */
const char *marker_process_file(struct arena *arena, const char *folder, int64_t start_ns,
                                bool draft)
{
    return arena_printf(arena, "%s/%s%" PRId64 "-%d", folder, draft ? MARKER_DRAFT_PREFIX : "",
                        start_ns, getpid());
}

void marker_begin_draft(const char *draft)
{
    if (draft)
        mknod(draft, S_IFREG | 0666, 0);
}

int marker_end_draft(const char *draft, const char *path, struct error *err)
{
    if (!rename(draft, path))
        return 0;

    int code = errno;
    return error_set(err, code, "cannot rename %.300s: %s", draft, strerror(code));
}

static int write_text(const struct buffer *text, const char *path, struct error *err)
{
    FILE *file = fopen(path, "we");
    bool written = file && fwrite(text->data, 1, text->length, file) == text->length;

    if (file && !fclose(file) && written)
        return 0;

    int code = errno;
    return error_set(err, code, "cannot write the regions to %.300s: %s", path, strerror(code));
}

int marker_write(const struct marker_results *results, size_t column_count, size_t set_count,
                 const char *path, struct error *err)
{
    struct buffer text = { 0 };

    marker_file_format(results, column_count, set_count, &text);

    int rc = text.failed ? error_no_memory(err) : write_text(&text, path, err);
    buffer_free(&text);
    return rc;
}
