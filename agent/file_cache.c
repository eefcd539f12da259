#include "agent/file_cache.h"

#include <errno.h>
#include <stdlib.h>

struct cached_file {
    int rc;
    const char *bytes;
    size_t length;
    struct names names;
};

/* Only answers that would be the same next time are worth keeping. */
static bool is_lasting(int rc)
{
    return !rc || rc == -ENOENT || rc == -ENOTDIR;
}

static int read_file(const struct system_ops *os, const char *path, size_t limit,
                     struct buffer *out)
{
    struct file_cache *memory = (struct file_cache *)os;
    const struct cached_file *known = map_get(&memory->files, path);

    buffer_truncate(out, 0);
    if (known) {
        buffer_append(out, known->bytes, known->length);
        return out->failed ? -ENOMEM : known->rc;
    }

    struct cached_file answer = { memory->real->read_file(memory->real, path, limit, out) };
    if (!is_lasting(answer.rc))
        return answer.rc;
    answer.length = out->length;
    answer.bytes = arena_copy_n(&memory->arena, out->data, out->length);
    if (answer.bytes)
        known = map_get_or_add(&memory->files, &memory->arena, path, &answer, sizeof answer);
    return known ? known->rc : -ENOMEM;
}

static int list_folder(const struct system_ops *os, const char *path, struct arena *arena,
                       struct names *out)
{
    struct file_cache *memory = (struct file_cache *)os;
    const struct cached_file *known = map_get(&memory->folders, path);

    if (!known) {
        struct cached_file answer = { 0 };

        answer.rc = memory->real->list_folder(memory->real, path, &memory->arena, &answer.names);
        if (!is_lasting(answer.rc))
            return answer.rc;
        known = map_get_or_add(&memory->folders, &memory->arena, path, &answer, sizeof answer);
        if (!known)
            return -ENOMEM;
    }
    VECTOR_FOR_EACH(name, &known->names)
        if (!VECTOR_ADD(arena, out, *name))
            return -ENOMEM;
    return known->rc;
}

struct file_cache *file_cache_new(const struct system_ops *real)
{
    struct file_cache *memory = malloc(sizeof *memory);

    if (memory)
        *memory = (struct file_cache){ { read_file, list_folder }, real };
    return memory;
}

void file_cache_free(struct file_cache *memory)
{
    if (memory)
        arena_free(&memory->arena);
    free(memory);
}
