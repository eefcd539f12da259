#include "exporters/http/access.h"

#include "common/os/system_ops.h"
#include "exporters/push/secret.h"

#include <gnutls/crypto.h>
#include <gnutls/x509.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PEM_BYTES = 1 << 20, DIGEST_BYTES = 32 };

struct http_access {
    size_t references;
    gnutls_certificate_credentials_t credentials; /* NULL without TLS */
    bool wants_certificate, wants_login;
    uint8_t login_digest[DIGEST_BYTES]; /* of the header's token: the password is not kept */
    size_t range_count;
    struct address_range ranges[];
};

/* Sessions borrow this. */
static gnutls_typed_vdata_st client_purpose = { GNUTLS_DT_KEY_PURPOSE_OID,
                                                (unsigned char *)GNUTLS_KP_TLS_WWW_CLIENT, 0 };

static int check_keys_agree(const struct listen_address *settings, struct error *err)
{
    const struct {
        const char *key, *value, *needed_key, *needed_value;
    } needs[] = {
        { "cert_file", settings->cert_file, "key_file", settings->key_file },
        { "key_file", settings->key_file, "cert_file", settings->cert_file },
        { "client_ca_file", settings->client_ca_file, "cert_file", settings->cert_file },
        { "username", settings->username, "password_file", settings->password_file },
        { "password_file", settings->password_file, "username", settings->username },
        /* Without TLS, every scrape would show the password to the network. */
        { "password_file", settings->password_file, "cert_file", settings->cert_file },
    };

    for (size_t i = 0; i < COUNT_OF(needs); i++) {
        if (!needs[i].value || needs[i].needed_value)
            continue;
        error_record(err, EINVAL, "prometheus.%s needs prometheus.%s", needs[i].key,
                     needs[i].needed_key);
        return error_remedy(err, "set both or neither");
    }
    return 0;
}

static int read_file(const char *key, const char *path, struct buffer *file, struct error *err)
{
    int rc = linux_os.read_file(&linux_os, path, MAX_PEM_BYTES, file);

    if (rc == -EFBIG)
        return error_set(err, EFBIG, "prometheus.%s: %s has more than 1 MiB", key, path);
    if (!rc)
        return 0;
    error_record(err, -rc, "prometheus.%s: cannot read %s: %s", key, path, strerror(-rc));
    return rc == -EACCES ? error_remedy(err, "let the agent's user read the file") : rc;
}

static void wipe(struct buffer *secret)
{
    if (secret->data)
        explicit_bzero(secret->data, secret->length);
    buffer_free(secret);
}

static gnutls_datum_t datum_of(const struct buffer *buffer)
{
    return (gnutls_datum_t){ (unsigned char *)buffer_text(buffer), (unsigned)buffer->length };
}

static int load_identity(struct http_access *access, const struct listen_address *settings,
                         struct error *err)
{
    struct buffer chain = { 0 }, key = { 0 };
    int rc = read_file("cert_file", settings->cert_file, &chain, err);

    if (!rc)
        rc = read_file("key_file", settings->key_file, &key, err);
    if (!rc && gnutls_certificate_allocate_credentials(&access->credentials) < 0)
        rc = error_no_memory(err);
    if (!rc) {
        gnutls_datum_t chain_pem = datum_of(&chain), key_pem = datum_of(&key);
        int result = gnutls_certificate_set_x509_key_mem(access->credentials, &chain_pem, &key_pem,
                                                         GNUTLS_X509_FMT_PEM);

        if (result < 0) {
            error_record(err, EINVAL, "prometheus.cert_file: cannot use %s with the key %s: %s",
                         settings->cert_file, settings->key_file, gnutls_strerror(result));
            rc = error_remedy(err, "give a certificate and its own key, as PEM and without a "
                                   "passphrase");
        }
    }
    buffer_free(&chain);
    wipe(&key);
    return rc;
}

static int load_authorities(struct http_access *access, const char *path, struct error *err)
{
    struct buffer file = { 0 };
    int rc = read_file("client_ca_file", path, &file, err);
    gnutls_datum_t pem = datum_of(&file);

    access->wants_certificate = true;
    if (!rc &&
        gnutls_certificate_set_x509_trust_mem(access->credentials, &pem, GNUTLS_X509_FMT_PEM) < 1) {
        error_record(err, EINVAL, "prometheus.client_ca_file: %s holds no certificate", path);
        rc = error_remedy(err, "give the certificate of the clients' authority, as PEM");
    }
    buffer_free(&file);
    return rc;
}

static int load_login(struct http_access *access, const struct listen_address *settings,
                      struct error *err)
{
    char password[SECRET_MAX_BYTES + 1];
    struct buffer login = { 0 };
    gnutls_datum_t token = { 0 };

    access->wants_login = true;
    if (secret_read(settings->password_file, password, err))
        return error_prefix(err, "prometheus.password_file");
    buffer_printf(&login, "%s:%s", settings->username, password);
    explicit_bzero(password, sizeof password);

    gnutls_datum_t plain = datum_of(&login);
    bool done = !login.failed && !gnutls_base64_encode2(&plain, &token) &&
                !gnutls_hash_fast(GNUTLS_DIG_SHA256, token.data, token.size, access->login_digest);

    if (token.data)
        explicit_bzero(token.data, token.size);
    gnutls_free(token.data);
    wipe(&login);
    return done ? 0 : error_no_memory(err);
}

int http_access_load(const struct listen_address *settings, struct http_access **out,
                     struct error *err)
{
    struct http_access *access =
        calloc(1, sizeof *access + settings->allow.count * sizeof access->ranges[0]);

    *out = NULL;
    if (!access)
        return error_no_memory(err);
    access->references = 1;
    VECTOR_FOR_EACH(range, &settings->allow)
        access->ranges[access->range_count++] = *range;

    int rc = check_keys_agree(settings, err);
    if (!rc && settings->cert_file)
        rc = load_identity(access, settings, err);
    if (!rc && settings->client_ca_file)
        rc = load_authorities(access, settings->client_ca_file, err);
    if (!rc && settings->password_file)
        rc = load_login(access, settings, err);
    if (rc)
        http_access_release(access);
    else
        *out = access;
    return rc;
}

struct http_access *http_access_retain(struct http_access *access)
{
    access->references++;
    return access;
}

void http_access_release(struct http_access *access)
{
    if (!access || --access->references)
        return;
    if (access->credentials)
        gnutls_certificate_free_credentials(access->credentials);
    free(access);
}

bool http_access_uses_tls(const struct http_access *access)
{
    return access->credentials;
}

bool http_access_allows_peer(const struct http_access *access, const struct sockaddr *peer)
{
    for (size_t i = 0; i < access->range_count; i++)
        if (address_range_holds(&access->ranges[i], peer))
            return true;
    return !access->range_count;
}

/* Comparing digests hides the password's length as well. */
bool http_access_allows_login(const struct http_access *access, const char *authorization)
{
    static const char scheme[] = "Basic ";
    uint8_t digest[DIGEST_BYTES];

    if (!access->wants_login)
        return true;
    if (!authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0)
        return false;

    const char *token = authorization + strlen(scheme);
    token += strspn(token, " ");
    return !gnutls_hash_fast(GNUTLS_DIG_SHA256, token, strlen(token), digest) &&
           !gnutls_memcmp(digest, access->login_digest, sizeof digest);
}

static bool use_credentials(const struct http_access *access, gnutls_session_t session)
{
    return access->credentials &&
           !gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, access->credentials);
}

bool http_access_secure(const struct http_access *access, gnutls_session_t session)
{
    if (access->wants_certificate) {
        gnutls_certificate_server_set_request(session, GNUTLS_CERT_REQUIRE);
        gnutls_session_set_verify_cert2(session, &client_purpose, 1, 0);
    }
    return use_credentials(access, session);
}

/* The handshake has checked the certificate, but since then it may have expired or its authority
 * may have been withdrawn. */
bool http_access_allows_session(const struct http_access *access, gnutls_session_t session,
                                const struct http_access *opened_with)
{
    unsigned faults = 0;

    if (!session)
        return !http_access_uses_tls(access);
    if (!access->wants_certificate)
        return true;

    bool trusted = use_credentials(access, session) &&
                   !gnutls_certificate_verify_peers(session, &client_purpose, 1, &faults) &&
                   !faults;
    return use_credentials(opened_with, session) && trusted;
}
