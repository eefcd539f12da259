#include "agent/report_parts.h"

#include "exporters/wire_text.h"

static const char *hide_control(char c)
{
    return c < ' ' || c == 0x7f ? "?" : NULL;
}

void report_add_text(struct buffer *out, const char *text)
{
    wire_add_text(out, text, hide_control);
}

static const char *keep_all(char c)
{
    (void)c;
    return NULL;
}

json_t *json_text(const char *text)
{
    struct buffer valid = { 0 };

    if (!text || !*text)
        return json_null();
    wire_add_text(&valid, text, keep_all);

    json_t *string = valid.failed ? NULL : json_string(valid.data);
    buffer_free(&valid);
    return string;
}

void json_add(json_t **array, json_t *item)
{
    if (json_array_append_new(*array, item)) {
        json_decref(*array);
        *array = NULL;
    }
}
