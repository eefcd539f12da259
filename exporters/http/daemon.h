/* libmicrohttpd, without a thread or a listening socket: it speaks HTTP on the connections that it
 * is given, and asks the site what to answer to whom. */
#pragma once

#include "exporters/http/access.h"
#include "exporters/http/clients.h"
#include "exporters/http/local_users.h"
#include "exporters/http/pages.h"
#include "exporters/http/peer.h"

struct http_site {
    struct http_access *access; /* may be replaced between runs, and so may the next */
    struct local_users *users;  /* NULL: it does not matter whose a connection is */
    struct peer_finder peers;
    struct http_clients clients;
    struct http_pages pages;
};

/* Whether the user behind a connection may have numbers. Never waits. */
enum http_verdict http_site_judge_user(const struct http_site *site, int fd);

/* Borrows the site until MHD_stop_daemon(). Returns NULL on failure. */
struct MHD_Daemon *http_daemon_start(struct http_site *site, bool tls);
/* Becomes readable when there is work. */
int http_daemon_fd(struct MHD_Daemon *daemon);
/* Never blocks. Returns true if work may be left that the descriptor will not show. */
bool http_daemon_run(struct MHD_Daemon *daemon);
