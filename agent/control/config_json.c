#include "agent/control/config_json.h"

#include "config/keys.h"
#include "config/sinks.h"
#include "exporters/format/jsonify.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

static json_t *show_keys(json_t *object, const struct key *table, const void *base);

static json_t *show_texts(const struct names *texts)
{
    json_t *array = json_array();

    VECTOR_FOR_EACH(text, texts)
        jsonify_add(&array, jsonify_text(*text));
    return array;
}

static json_t *show_names(const struct config_names *names)
{
    json_t *array = json_array();

    VECTOR_FOR_EACH(item, names)
        jsonify_add(&array, jsonify_text(item->name));
    return array;
}

static json_t *show_uids(const struct config_uids *uids)
{
    json_t *array = json_array();

    VECTOR_FOR_EACH(uid, uids)
        jsonify_add(&array, json_integer(*uid));
    return array;
}

static json_t *show_labels(const struct config *config)
{
    json_t *labels = json_object();

    VECTOR_FOR_EACH(label, &config->labels)
        jsonify_put(&labels, label->key, jsonify_text(label->value));
    return labels;
}

static json_t *show_address(const struct listen_address *listen)
{
    struct buffer text = { 0 };

    if (listen->enabled)
        buffer_printf(&text, strchr(listen->host, ':') ? "[%s]:%d" : "%s:%d", listen->host,
                      listen->port);
    return jsonify_buffer(&text);
}

static json_t *show_local_users(const struct local_access *local)
{
    return local->all ? jsonify_text("all") : show_texts(&local->users);
}

static json_t *show_metrics(const struct sink_settings *sink)
{
    if (sink->api != SINK_API_CLUSTERCOCKPIT)
        return json_null();

    json_t *metrics = json_object();
    VECTOR_FOR_EACH(metric, &sink->metrics)
        jsonify_put(&metrics, metric->name,
                    json_pack("{ss sf}", "from", metric->from, "scale", metric->scale));
    return metrics;
}

static json_t *show_sinks(const struct config *config, bool remote_write)
{
    json_t *sinks = json_array();

    VECTOR_FOR_EACH(sink, &config->sinks)
        if ((sink->api == SINK_API_REMOTE_WRITE) == remote_write)
            jsonify_add(&sinks, show_keys(json_object(), sink_keys, sink));
    return sinks;
}

/* A key's reader tells the type of its field. */
static json_t *show_value(const struct key *key, const void *base)
{
    const void *field = (const char *)base + key->offset;
    value_reader *read = key->read;

    if (read == read_members)
        return show_keys(json_object(), key->members, field);
    if (read == read_bool)
        return json_boolean(*(const bool *)field);
    if (read == read_duration)
        return json_real(ns_to_seconds(*(const int64_t *)field));
    if (read == read_count || read == read_bytes)
        return json_integer((json_int_t)(*(const size_t *)field));
    if (read == read_cpus)
        return jsonify_cpus(field);
    if (read == read_paths)
        return show_texts(field);
    if (read == read_names || read == read_groups || read == read_cpu_metrics ||
        read == read_programs)
        return show_names(field);
    if (read == read_uids)
        return show_uids(field);
    if (read == read_labels)
        return show_labels(field);
    if (read == read_listen)
        return show_address(field);
    if (read == read_ranges)
        return json_integer((json_int_t)((const struct address_ranges *)field)->count);
    if (read == read_local_users)
        return show_local_users(field);
    if (read == read_sinks)
        return show_sinks(field, !strcmp(key->name, "remote_write"));
    if (read == read_api)
        return json_string(sink_api_names[*(const enum sink_api *)field]);
    if (read == read_metrics)
        return show_metrics(base);
    assert(read == read_text || read == read_url || read == read_folder ||
           read == read_folder_or_off || read == read_file_or_off || read == read_socket_path ||
           read == read_credential_path);
    return jsonify_text(*(const char *const *)field);
}

static json_t *show_keys(json_t *object, const struct key *table, const void *base)
{
    for (const struct key *key = table; key->name; key++) {
        char name[64];

        snprintf(name, sizeof name, "%s%s", key->shown_as ? key->shown_as : key->name,
                 key->read == read_duration ? "_seconds" : "");
        if (!key->hidden)
            jsonify_put(&object, name, show_value(key, base));
    }
    return object;
}

json_t *jsonify_config(const struct config *config)
{
    return show_keys(json_pack("{so}", "files", show_texts(&config->files)), config_keys, config);
}
