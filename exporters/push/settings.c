#include "exporters/push/settings.h"

#include "common/os/system_ops.h"
#include "exporters/push/secret.h"

#include <string.h>

enum { MAX_CA_BYTES = 8 << 20 };

static bool same_text(const char *a, const char *b)
{
    return a && b ? !strcmp(a, b) : a == b;
}

bool sink_settings_equal(const struct sink_settings *a, const struct sink_settings *b)
{
    /* The default spool is the one setting that no entry holds. */
    return a->api == b->api && same_text(a->entry, b->entry) &&
           same_text(a->spool_dir, b->spool_dir);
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
        error_remedy(err, "the file must hold the server's certificate authority as PEM, and be "
                          "readable by the agent's user");
        return error_prefix(err, "%s: ca_file", settings->name);
    }
    return 0;
}
