#include "exporters/push/settings.h"

#include "common/os/system_ops.h"
#include "exporters/push/secret.h"

#include <string.h>

enum { MAX_CA_BYTES = 8 << 20 };

#define TEXTS_OF(s)                                                                                \
    {                                                                                              \
        &(s)->name, &(s)->hostname, &(s)->url, &(s)->database, &(s)->org, &(s)->retention_policy,  \
            &(s)->token_file, &(s)->username, &(s)->password_file, &(s)->ca_file, &(s)->spool_dir  \
    }

static bool detach(const char **text, struct arena *arena)
{
    return !*text || (*text = arena_copy(arena, *text));
}

bool sink_settings_detach(struct sink_settings *settings, struct arena *arena)
{
    const char **texts[] = TEXTS_OF(settings);
    struct sink_metric *metrics = arena_array(arena, settings->metrics.count + 1, sizeof *metrics);

    if (!metrics)
        return false;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (!detach(texts[i], arena))
            return false;
    for (size_t i = 0; i < settings->metrics.count; i++) {
        metrics[i] = settings->metrics.items[i];
        if (!detach(&metrics[i].name, arena) || !detach(&metrics[i].from, arena) ||
            !detach(&metrics[i].origin, arena))
            return false;
    }
    settings->metrics.items = metrics;
    return true;
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? !strcmp(a, b) : a == b;
}

static bool same_metrics(const struct sink_metrics *a, const struct sink_metrics *b)
{
    if (a->count != b->count)
        return false;
    for (size_t i = 0; i < a->count; i++) {
        const struct sink_metric *x = &a->items[i], *y = &b->items[i];

        if (!same_text(x->name, y->name) || !same_text(x->from, y->from) || x->scale != y->scale)
            return false;
    }
    return true;
}

bool sink_settings_equal(const struct sink_settings *a, const struct sink_settings *b)
{
    const char *const *of_a[] = TEXTS_OF(a), *const * of_b[] = TEXTS_OF(b);

    for (size_t i = 0; i < COUNT_OF(of_a); i++)
        if (!same_text(*of_a[i], *of_b[i]))
            return false;
    return a->api == b->api && a->timeout_ns == b->timeout_ns && a->spread_ns == b->spread_ns &&
           a->queue_bytes == b->queue_bytes && a->batch_points == b->batch_points &&
           a->gzip == b->gzip && a->job_tags_is_fixed == b->job_tags_is_fixed &&
           a->job_tags == b->job_tags && a->spool_bytes == b->spool_bytes &&
           a->max_age_ns == b->max_age_ns && a->backlog_rate == b->backlog_rate &&
           a->backlog_rate_is_fixed == b->backlog_rate_is_fixed &&
           same_metrics(&a->metrics, &b->metrics);
}

bool sink_settings_share_spool(const struct sink_settings *a, const struct sink_settings *b)
{
    return a->spool_dir && same_text(a->spool_dir, b->spool_dir);
}

/* What is inside a certificate is left to libcurl's TLS library, which need not be ours. */
static int check_authorities(const char *path, struct error *err)
{
    struct buffer file = { 0 };
    int rc = linux_os.read_file(&linux_os, path, MAX_CA_BYTES, &file);
    const char *end = rc ? NULL : strstr(buffer_text(&file), "-----END ");

    if (rc)
        rc = error_set(err, -rc, "cannot use %s: %s", path, strerror(-rc));
    else if (!end || !strstr(end, "CERTIFICATE-----"))
        rc = error_set(err, EINVAL, "cannot use %s: the file holds no certificate", path);
    buffer_free(&file);
    return rc;
}

int sink_settings_check_files(const struct sink_settings *settings, struct error *err)
{
    const char *path = settings->token_file ? settings->token_file : settings->password_file;
    char secret[SECRET_MAX_BYTES + 1];

    if (path && secret_read(path, secret, err)) {
        error_remedy(err, SECRET_REMEDY);
        return error_prefix(err, "%s: %s", settings->name,
                            settings->token_file ? "token_file" : "password_file");
    }
    if (settings->ca_file && check_authorities(settings->ca_file, err)) {
        error_remedy(err, "it must hold the server's authority as PEM, and the agent's user must "
                          "be able to read it");
        return error_prefix(err, "%s: ca_file", settings->name);
    }
    return 0;
}
