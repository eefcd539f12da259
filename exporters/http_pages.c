#include "exporters/http_pages.h"

#include "exporters/prometheus.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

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
static const struct fixed_page healthy = { MHD_HTTP_OK, PLAIN_TEXT, "Healthy.\n" };
static const struct fixed_page ready = { MHD_HTTP_OK, PLAIN_TEXT, "Ready.\n" };
static const struct fixed_page not_found = { MHD_HTTP_NOT_FOUND, PLAIN_TEXT,
                                             "No such page. The metrics are at /metrics.\n" };
/* Not an empty 200, with which an agent that never measures would look healthy. */
static const struct fixed_page not_ready = { MHD_HTTP_SERVICE_UNAVAILABLE, PLAIN_TEXT,
                                             "No metrics yet. Try again in two seconds.\n",
                                             "Retry-After", "2" };
static const struct fixed_page refusals[] = {
    [HTTP_FORBIDDEN] = { MHD_HTTP_FORBIDDEN, PLAIN_TEXT, "Forbidden.\n" },
    [HTTP_WRONG_LOGIN] = { MHD_HTTP_UNAUTHORIZED, PLAIN_TEXT, "Unauthorized.\n", "WWW-Authenticate",
                           "Basic realm=\"metrics\", charset=\"UTF-8\"" },
    [HTTP_WRONG_METHOD] = { MHD_HTTP_METHOD_NOT_ALLOWED, PLAIN_TEXT,
                            "Only GET and HEAD are served.\n", "Allow", "GET, HEAD" },
};

/* Accepts NULL. Destroys a response that cannot take the header, and returns NULL. */
static struct MHD_Response *with_header(struct MHD_Response *response, const char *name,
                                        const char *value)
{
    if (!response || !name || MHD_add_response_header(response, name, value) == MHD_YES)
        return response;
    MHD_destroy_response(response);
    return NULL;
}

static struct MHD_Response *new_response(const char *type, const void *body, size_t length)
{
    return with_header(MHD_create_response_from_buffer(length, (void *)body, MHD_RESPMEM_MUST_COPY),
                       "Content-Type", type);
}

static mhd_result send_fixed(struct MHD_Connection *connection, const struct fixed_page *page)
{
    struct MHD_Response *response = with_header(
        new_response(page->type, page->body, strlen(page->body)), page->header, page->header_value);

    if (!response)
        return MHD_NO;

    mhd_result result = MHD_queue_response(connection, page->status, response);
    MHD_destroy_response(response);
    return result;
}

static struct MHD_Response *new_metrics(const void *body, size_t length)
{
    return with_header(new_response(PROMETHEUS_CONTENT_TYPE, body, length), "Vary",
                       "Accept-Encoding");
}

static struct MHD_Response *new_gzipped_metrics(const struct buffer *text)
{
    enum { GZIP_WINDOW_BITS = 31, MEMORY_LEVEL = 8 };
    z_stream stream = { .next_in = (Bytef *)buffer_text(text), .avail_in = (uInt)text->length };
    struct MHD_Response *response = NULL;

    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return NULL;
    stream.avail_out = (uInt)deflateBound(&stream, text->length);

    Bytef *packed = stream.next_out = malloc(stream.avail_out);
    if (packed && deflate(&stream, Z_FINISH) == Z_STREAM_END)
        response = with_header(new_metrics(packed, stream.total_out), "Content-Encoding", "gzip");
    deflateEnd(&stream);
    free(packed);
    return response;
}

static void forget_responses(struct http_pages *pages)
{
    if (pages->plain)
        MHD_destroy_response(pages->plain);
    if (pages->gzipped)
        MHD_destroy_response(pages->gzipped);
    pages->plain = pages->gzipped = NULL;
}

/* Without memory for the new page there is none: the old one would pass for current. */
static void render_latest(struct http_pages *pages)
{
    struct snapshot *snapshot = atomic_exchange(&pages->unrendered, NULL);

    if (!snapshot)
        return;
    forget_responses(pages);
    pages->rendered = !prometheus_render(snapshot, &pages->text);
    snapshot_release(snapshot);
}

/* RFC 9110, 12.5.3: a list of NAME[;q=WEIGHT]. */
bool http_accepts_gzip(const char *codings)
{
    for (const char *at = codings; at && *at; at += strcspn(at, ",")) {
        at += strspn(at, ", \t");
        if (strcspn(at, ",; \t") != 4 || strncasecmp(at, "gzip", 4) != 0)
            continue;
        at += 4 + strspn(at + 4, "; \t");
        if (strncasecmp(at, "q=", 2) != 0)
            return true;
        at += 2 + strspn(at + 2, "0.");
        return *at >= '1' && *at <= '9';
    }
    return false;
}

static mhd_result send_metrics(struct http_pages *pages, struct MHD_Connection *connection)
{
    const char *codings =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Accept-Encoding");
    bool gzip = pages->may_compress && http_accepts_gzip(codings);
    struct MHD_Response **response = gzip ? &pages->gzipped : &pages->plain;

    render_latest(pages);
    if (pages->rendered && !*response)
        *response = gzip ? new_gzipped_metrics(&pages->text)
                         : new_metrics(buffer_text(&pages->text), pages->text.length);
    if (!*response)
        return send_fixed(connection, &not_ready);
    return MHD_queue_response(connection, MHD_HTTP_OK, *response);
}

mhd_result http_pages_send(struct http_pages *pages, struct MHD_Connection *connection,
                           const char *path)
{
    if (!strcmp(path, "/metrics"))
        return send_metrics(pages, connection);
    if (!strcmp(path, "/-/healthy"))
        return send_fixed(connection, &healthy);
    if (!strcmp(path, "/-/ready"))
        return send_fixed(connection,
                          pages->rendered || atomic_load(&pages->unrendered) ? &ready : &not_ready);
    return send_fixed(connection, strcmp(path, "/") ? &not_found : &home);
}

mhd_result http_pages_refuse(struct MHD_Connection *connection, enum http_refusal refusal)
{
    return send_fixed(connection, &refusals[refusal]);
}

void http_pages_publish(struct http_pages *pages, struct snapshot *snapshot)
{
    snapshot_release(atomic_exchange(&pages->unrendered, snapshot_retain(snapshot)));
}

void http_pages_free(struct http_pages *pages)
{
    forget_responses(pages);
    snapshot_release(atomic_load(&pages->unrendered));
    buffer_free(&pages->text);
}
