#include "exporters/http_server.h"

#include "exporters/listener.h"
#include "exporters/prometheus.h"
#include "exporters/signals.h"

#include <microhttpd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#if MHD_VERSION >= 0x00097002
typedef enum MHD_Result mhd_result;
#else
typedef int mhd_result;
#endif

/* The idle time is above the usual scrape intervals, so that connections are kept. */
enum { MAX_CONNECTIONS = 256, MAX_CONNECTIONS_PER_CLIENT = 64, IDLE_SECONDS = 130 };

struct http_server {
    struct MHD_Daemon *daemon;
    char url[320];
    _Atomic(struct snapshot *) unrendered; /* whoever takes it out owns the reference */

    /* The HTTP thread's own. */
    struct buffer text;
    struct MHD_Response *metrics; /* counts its references, so a slow client keeps its page */
};

struct fixed_page {
    unsigned status;
    const char *type, *body;
    const char *header, *header_value;
};

#define PLAIN_TEXT "text/plain; charset=utf-8"

static const struct fixed_page home = {
    MHD_HTTP_OK, "text/html; charset=utf-8",
    "<!doctype html>\n<title>hpmon</title>\n<h1>hpmon " HPMON_VERSION "</h1>\n"
    "<p><a href=\"/metrics\">Metrics</a></p>\n"
};
static const struct fixed_page not_found = { MHD_HTTP_NOT_FOUND, PLAIN_TEXT,
                                             "No such page. The metrics are at /metrics.\n" };
static const struct fixed_page wrong_method = { MHD_HTTP_METHOD_NOT_ALLOWED, PLAIN_TEXT,
                                                "Only GET and HEAD are served.\n", "Allow",
                                                "GET, HEAD" };
/* Not an empty 200, with which an agent that never measures would look healthy. */
static const struct fixed_page not_ready = { MHD_HTTP_SERVICE_UNAVAILABLE, PLAIN_TEXT,
                                             "No metrics yet. Try again in two seconds.\n",
                                             "Retry-After", "2" };

static struct MHD_Response *new_response(const char *type, const char *body, size_t length)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(length, (void *)body, MHD_RESPMEM_MUST_COPY);

    if (response && MHD_add_response_header(response, "Content-Type", type) != MHD_YES) {
        MHD_destroy_response(response);
        return NULL;
    }
    return response;
}

static mhd_result send_fixed(struct MHD_Connection *connection, const struct fixed_page *page)
{
    struct MHD_Response *response = new_response(page->type, page->body, strlen(page->body));
    mhd_result result = MHD_NO;

    if (!response)
        return MHD_NO;
    if (!page->header ||
        MHD_add_response_header(response, page->header, page->header_value) == MHD_YES)
        result = MHD_queue_response(connection, page->status, response);
    MHD_destroy_response(response);
    return result;
}

static void forget_metrics(struct http_server *server)
{
    if (server->metrics)
        MHD_destroy_response(server->metrics);
    server->metrics = NULL;
}

/* Without memory for the new page there is none: the old one would pass for current. */
static void refresh_metrics(struct http_server *server)
{
    struct snapshot *snapshot = atomic_exchange(&server->unrendered, NULL);

    if (!snapshot)
        return;

    int rc = prometheus_render(snapshot, &server->text);
    snapshot_release(snapshot);
    forget_metrics(server);
    if (!rc)
        server->metrics =
            new_response(PROMETHEUS_CONTENT_TYPE, buffer_text(&server->text), server->text.length);
}

static mhd_result send_metrics(struct http_server *server, struct MHD_Connection *connection)
{
    refresh_metrics(server);
    if (!server->metrics)
        return send_fixed(connection, &not_ready);
    return MHD_queue_response(connection, MHD_HTTP_OK, server->metrics);
}

static mhd_result answer(void *server, struct MHD_Connection *connection, const char *path,
                         const char *method, const char *version, const char *upload,
                         size_t *upload_size, void **request)
{
    (void)version;
    (void)upload;
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return send_fixed(connection, &wrong_method);
    /* An answer to a request's first call would close the connection. A body is skipped. */
    if (!*request || *upload_size) {
        *request = server;
        *upload_size = 0;
        return MHD_YES;
    }
    if (!strcmp(path, "/metrics"))
        return send_metrics(server, connection);
    return send_fixed(connection, strcmp(path, "/") ? &not_found : &home);
}

/* The daemon takes over the socket if it starts. */
static struct MHD_Daemon *start_daemon(struct http_server *server, int fd)
{
    /* AUTO picks epoll: select() fails beside the counters' thousands of descriptors. ITC lets a
     * stop wake the thread even while it accepts no connections. */
    const unsigned flags = MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC;
    struct MHD_OptionItem options[] = {
        { MHD_OPTION_LISTEN_SOCKET, fd },
        { MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS },
        { MHD_OPTION_PER_IP_CONNECTION_LIMIT, MAX_CONNECTIONS_PER_CLIENT },
        { MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS },
        { MHD_OPTION_END },
    };
    sigset_t mask = signals_block();
    struct MHD_Daemon *daemon = MHD_start_daemon(flags, 0, NULL, NULL, answer, server,
                                                 MHD_OPTION_ARRAY, options, MHD_OPTION_END);

    signals_restore(&mask);
    return daemon;
}

int http_server_start(const struct listen_address *address, struct http_server **out,
                      struct error *err)
{
    struct listener listener;

    *out = NULL;
    if (!address->enabled)
        return 0;

    struct http_server *server = calloc(1, sizeof *server);
    if (!server)
        return error_no_memory(err);

    int rc = listener_open(&listener, address, err);
    if (!rc && !(server->daemon = start_daemon(server, listener.fd))) {
        close(listener.fd);
        error_record(err, EAGAIN, "cannot start the HTTP server on %s", listener.address);
        rc = error_remedy(err, "check the limits on descriptors, threads and memory");
    }
    if (rc) {
        free(server);
        return rc;
    }
    snprintf(server->url, sizeof server->url, "http://%s/metrics", listener.address);
    *out = server;
    return 0;
}

const char *http_server_url(const struct http_server *server)
{
    return server->url;
}

void http_server_publish(struct http_server *server, struct snapshot *snapshot)
{
    if (server)
        snapshot_release(atomic_exchange(&server->unrendered, snapshot_retain(snapshot)));
}

void http_server_stop(struct http_server *server)
{
    if (!server)
        return;
    MHD_stop_daemon(server->daemon);
    forget_metrics(server);
    snapshot_release(atomic_load(&server->unrendered));
    buffer_free(&server->text);
    free(server);
}
