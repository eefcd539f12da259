#include "groups/gpu/choice.h"

#include "common/text.h"

#include <stdio.h>
#include <string.h>

#define DRIVER_FOLDER "/sys/bus/pci/drivers/nvidia"

enum { WORD_SIZE = 128 };

int gpu_numbers_add(struct gpu_numbers *numbers, int64_t number, struct error *err)
{
    if (number < 0 || number >= GPU_LIMIT)
        return error_set(err, EINVAL, "a GPU's number is from 0 to %d", GPU_LIMIT - 1);
    for (size_t i = 0; i < numbers->count; i++)
        if (numbers->items[i] == number)
            return error_set(err, EINVAL, "GPU %d is listed twice", (int)number);
    numbers->items[numbers->count++] = (int)number;
    return 0;
}

/* Copies what stands before the next comma. The cursor becomes NULL at the end. */
static char *take_word(const char **cursor, char word[WORD_SIZE])
{
    size_t length = strcspn(*cursor, ",");

    snprintf(word, WORD_SIZE, "%.*s", length < WORD_SIZE ? (int)length : 0, *cursor);
    *cursor = (*cursor)[length] ? *cursor + length + 1 : NULL;
    return text_trim(word);
}

static bool read_range(char *word, uint64_t *first, uint64_t *last)
{
    const char *from = strsep(&word, "-");

    return text_to_u64(from, 10, first) && text_to_u64(word ? word : from, 10, last) &&
           *first <= *last && *last <= INT32_MAX;
}

int gpu_numbers_parse(struct gpu_numbers *numbers, const char *text, struct error *err)
{
    char word[WORD_SIZE];
    uint64_t first, last;
    int rc = 0;

    for (const char *rest = text; !rc && rest;) {
        if (!read_range(take_word(&rest, word), &first, &last)) {
            error_record(err, EINVAL, "\"%.80s\" is no list of GPUs", text);
            return error_remedy(err, "write numbers and ranges between commas, as in 0,2-3");
        }
        while (!rc && first <= last)
            rc = gpu_numbers_add(numbers, (int64_t)first++, err);
    }
    return rc;
}

/* An index, or as much of a UUID as tells it from the others. Else -1. */
static int64_t find_entry(const char *entry, const struct gpu_identity *all, size_t count)
{
    int64_t found = -1;
    uint64_t index;

    if (text_to_u64(entry, 10, &index))
        return index < count ? (int64_t)index : -1;
    for (size_t i = 0; text_after(entry, "GPU-") && i < count; i++) {
        if (strncasecmp(all[i].uuid, entry, strlen(entry)) != 0)
            continue;
        if (found >= 0)
            return -1;
        found = (int64_t)i;
    }
    return found;
}

/* For CUDA the list ends before its first invalid entry. */
int gpu_visible_indices(const char *visible, const struct gpu_identity *all, size_t count,
                        struct gpu_numbers *indices, struct error *err)
{
    char word[WORD_SIZE];

    indices->count = 0;
    while (!visible && indices->count < count)
        gpu_numbers_add(indices, (int64_t)indices->count, err);
    for (const char *rest = visible; rest;) {
        const char *entry = take_word(&rest, word);

        if (text_after(entry, "MIG-")) {
            error_record(err, ENOTSUP,
                         "CUDA_VISIBLE_DEVICES names a MIG instance, and only whole GPUs can be "
                         "measured");
            return error_remedy(err, "for the whole GPU, unset the variable for the measurement");
        }
        if (gpu_numbers_add(indices, find_entry(entry, all, count), err))
            break;
    }
    if (indices->count)
        return 0;
    return error_set(err, ENODEV, "CUDA_VISIBLE_DEVICES=%.200s leaves none of the %zu GPUs visible",
                     visible ? visible : "", count);
}

bool gpu_visible_is_certain(const char *visible, const struct gpu_identity *all, size_t count,
                            size_t needed)
{
    char word[WORD_SIZE];

    for (const char *rest = visible; rest && needed; needed--) {
        const char *entry = take_word(&rest, word);
        int64_t index = find_entry(entry, all, count);

        /* A part of a UUID may fit a second GPU. */
        if (text_after(entry, "GPU-") && (index < 0 || strlen(all[index].uuid) != strlen(entry)))
            return false;
        if (index < 0)
            break;
    }
    return true;
}

bool gpu_models_differ(const struct system_ops *os)
{
    struct arena arena = { 0 };
    struct names entries = { 0 };
    char first[16] = "", model[sizeof first];
    bool differ = false;

    os->list_folder(os, DRIVER_FOLDER, &arena, &entries);
    VECTOR_FOR_EACH(entry, &entries) {
        if (os_read_text(os, model, sizeof model, DRIVER_FOLDER "/%s/device", *entry))
            continue;
        if (!*first)
            memcpy(first, model, sizeof first);
        differ |= strcmp(first, model) != 0;
    }
    arena_free(&arena);
    return differ;
}
