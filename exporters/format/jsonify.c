#include "exporters/format/jsonify.h"

#include "exporters/format/wire_text.h"

#include <math.h>

json_t *jsonify_text(const char *text)
{
    struct buffer valid = { 0 };

    if (!text || !*text)
        return json_null();
    wire_add_text(&valid, text, NULL);

    json_t *string = valid.failed ? NULL : json_string(valid.data);
    buffer_free(&valid);
    return string;
}

json_t *jsonify_number(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

void jsonify_add(json_t **array, json_t *item)
{
    if (json_array_append_new(*array, item)) {
        json_decref(*array);
        *array = NULL;
    }
}

void jsonify_put(json_t **object, const char *key, json_t *item)
{
    if (json_object_set_new(*object, key, item)) {
        json_decref(*object);
        *object = NULL;
    }
}

json_t *jsonify_buffer(struct buffer *text)
{
    json_t *string = text->failed ? NULL : jsonify_text(text->data);

    buffer_free(text);
    return string;
}

json_t *jsonify_cpus(const struct cpuset *cpus)
{
    struct buffer text = { 0 };

    cpuset_format(cpus, &text);
    return jsonify_buffer(&text);
}

static int add_bytes(const char *bytes, size_t length, void *out)
{
    buffer_append(out, bytes, length);
    return 0;
}

void buffer_add_json(struct buffer *out, json_t *json, size_t flags)
{
    if (!json || json_dump_callback(json, add_bytes, out, flags))
        out->failed = true;
    buffer_add_char(out, '\n');
    json_decref(json);
}
