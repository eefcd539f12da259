#include "agent/service/state_format.h"

#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

#define TITLE "hpmon state "
#define HEADER TITLE "1"

enum { SUM_LENGTH = 9 }; /* with its space */

static void print_sum(char sum[SUM_LENGTH + 1], const char *text, size_t length)
{
    snprintf(sum, SUM_LENGTH + 1, "%08x ", (unsigned)crc32(0, (const Bytef *)text, (uInt)length));
}

void state_format_encode(const json_t *records, struct buffer *out)
{
    buffer_add(out, HEADER "\n");
    for (size_t i = 0; i < json_array_size(records); i++) {
        char sum[SUM_LENGTH + 1], *text = json_dumps(json_array_get(records, i), JSON_COMPACT);

        if (!text) {
            out->failed = true;
            return;
        }
        print_sum(sum, text, strlen(text));
        buffer_printf(out, "%s%s\n", sum, text);
        free(text);
    }
}

static json_t *decode_record(const char *line, size_t length)
{
    char sum[SUM_LENGTH + 1];

    if (length <= SUM_LENGTH || line[SUM_LENGTH] != '{')
        return NULL;
    print_sum(sum, line + SUM_LENGTH, length - SUM_LENGTH);
    if (memcmp(sum, line, SUM_LENGTH) != 0)
        return NULL;
    return json_loadb(line + SUM_LENGTH, length - SUM_LENGTH, 0, NULL);
}

json_t *state_format_decode(const char *bytes, size_t length, size_t *damaged)
{
    json_t *records = json_array();

    *damaged = 0;
    for (size_t at = 0, size; records && at < length; at += size + 1) {
        const char *line = bytes + at, *end = memchr(line, '\n', length - at);

        size = end ? (size_t)(end - line) : length - at;
        if (at || size != strlen(HEADER) || memcmp(line, TITLE, strlen(TITLE)) != 0) {
            *damaged += json_array_append_new(records, decode_record(line, size)) != 0;
        } else if (memcmp(line, HEADER, size) != 0) {
            json_decref(records);
            return NULL;
        }
    }
    return records;
}
