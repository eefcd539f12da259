/* Who may use the endpoint: the settings' rules, with their files read. Immutable, and counted,
 * since a TLS session outlives a reload. Use from one thread at a time. */
#pragma once

#include "common/endpoints.h"
#include "common/error.h"

#include <gnutls/gnutls.h>

struct http_access;

/* Borrows nothing. No message holds anything from the files. */
int http_access_load(const struct listen_address *settings, struct http_access **out,
                     struct error *err);
struct http_access *http_access_retain(struct http_access *access);
void http_access_release(struct http_access *access); /* accepts NULL */

bool http_access_uses_tls(const struct http_access *access);
bool http_access_allows_peer(const struct http_access *access, const struct sockaddr *peer);
/* `authorization` is the header's value, or NULL. */
bool http_access_allows_login(const struct http_access *access, const char *authorization);
/* Sets up a session before its handshake. The session borrows the access. */
bool http_access_secure(const struct http_access *access, gnutls_session_t session);
/* Judges a connection, whose session is NULL without TLS, by rules that may be newer than those
 * it was opened with. */
bool http_access_allows_session(const struct http_access *access, gnutls_session_t session,
                                const struct http_access *opened_with);
