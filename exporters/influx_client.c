#include "exporters/influx_client.h"

#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

struct influx_client {
    CURLM *multi; /* keeps the connection between requests */
    CURL *easy;
    struct curl_slist *headers;
    enum { IDLE, SENDING, NOT_STARTED } state;
    struct influx_reply reply;
    char curl_error[CURL_ERROR_SIZE];
};

static size_t keep_start_of_body(char *bytes, size_t size, size_t count, void *context)
{
    struct influx_reply *reply = context;
    size_t kept = strlen(reply->text), more = MIN(size * count, sizeof reply->text - 1 - kept);

    memcpy(reply->text + kept, bytes, more);
    reply->text[kept + more] = '\0';
    return size * count;
}

static void add_parameter(CURL *easy, struct buffer *url, const char *before, const char *value)
{
    char *escaped = curl_easy_escape(easy, value, 0);

    if (escaped)
        buffer_printf(url, "%s=%s", before, escaped);
    else
        url->failed = true;
    curl_free(escaped);
}

/* No precision is named: nanoseconds are the default, and the one that every version gets right. */
static bool set_url(CURL *easy, const struct sink_settings *settings)
{
    struct buffer url = { 0 };

    buffer_add(&url, settings->url);
    add_parameter(easy, &url, "/write?db", settings->database);
    if (settings->retention_policy)
        add_parameter(easy, &url, "&rp", settings->retention_policy);

    bool set = !url.failed && !curl_easy_setopt(easy, CURLOPT_URL, url.data);
    buffer_free(&url);
    return set;
}

static bool set_headers(struct influx_client *client)
{
    /* An empty Expect keeps libcurl from waiting for a "100 Continue". */
    static const char *const headers[] = { "Content-Type: text/plain; charset=utf-8",
                                           "Expect:", "User-Agent: hpmon/" HPMON_VERSION };

    for (size_t i = 0; i < COUNT_OF(headers); i++) {
        struct curl_slist *longer = curl_slist_append(client->headers, headers[i]);
        if (!longer)
            return false;
        client->headers = longer;
    }
    return !curl_easy_setopt(client->easy, CURLOPT_HTTPHEADER, client->headers);
}

static bool set_options(struct influx_client *client, const struct sink_settings *settings)
{
    CURL *easy = client->easy;
    long timeout_ms = (long)(settings->timeout_ns / NS_PER_MS);

    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, timeout_ms);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, timeout_ms);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, keep_start_of_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, &client->reply);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, client->curl_error);
#if LIBCURL_VERSION_NUM >= 0x075700
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* do not wait for a stuck name lookup */
#endif
#if LIBCURL_VERSION_NUM >= 0x075500
    CURLcode refused = curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
#else
    CURLcode refused =
        curl_easy_setopt(easy, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
    /* The environment's proxy would apply even to 127.0.0.1. */
    return !refused && !curl_easy_setopt(easy, CURLOPT_PROXY, "");
}

int influx_client_open(const struct sink_settings *settings, struct influx_client **out,
                       struct error *err)
{
    CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT);

    if (code)
        return error_set(err, EIO, "cannot start libcurl: %s", curl_easy_strerror(code));

    struct influx_client *client = calloc(1, sizeof *client);
    if (!client) {
        curl_global_cleanup();
        return error_no_memory(err);
    }
    client->multi = curl_multi_init();
    client->easy = curl_easy_init();
    if (!client->multi || !client->easy || !set_options(client, settings) || !set_headers(client) ||
        !set_url(client->easy, settings)) {
        influx_client_close(client);
        return error_no_memory(err);
    }
    *out = client;
    return 0;
}

void influx_client_post(struct influx_client *client, const struct buffer *body)
{
    client->reply = (struct influx_reply){ 0 };
    client->curl_error[0] = '\0';
    curl_easy_setopt(client->easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->length);
    curl_easy_setopt(client->easy, CURLOPT_POSTFIELDS, body->data);
    client->state = curl_multi_add_handle(client->multi, client->easy) ? NOT_STARTED : SENDING;
}

static const struct influx_reply *finish(struct influx_client *client, CURLcode code)
{
    struct influx_reply *reply = &client->reply;

    /* A status counts even if the connection broke after it, as it may with a 413. */
    if (client->state == SENDING)
        curl_easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &reply->status);
    if (reply->status < 200) {
        *reply = (struct influx_reply){ .upload_broke = code == CURLE_SEND_ERROR };
        snprintf(reply->text, sizeof reply->text, "%s",
                 *client->curl_error ? client->curl_error : curl_easy_strerror(code));
    }
#if LIBCURL_VERSION_NUM >= 0x074200
    curl_off_t seconds = 0;
    if (reply->status && !curl_easy_getinfo(client->easy, CURLINFO_RETRY_AFTER, &seconds))
        reply->retry_after_ns = MAX(0, MIN(seconds, INT32_MAX)) * NS_PER_S;
#endif
    curl_multi_remove_handle(client->multi, client->easy);
    client->state = IDLE;
    return reply;
}

const struct influx_reply *influx_client_wait(struct influx_client *client, int wake_fd,
                                              int timeout_ms)
{
    struct curl_waitfd wake = { .fd = wake_fd, .events = CURL_WAIT_POLLIN };
    int count;

    if (client->state == NOT_STARTED)
        return finish(client, CURLE_OUT_OF_MEMORY);
    /* This returns early for libcurl's own timers too, and so at once for a new request. */
    curl_multi_wait(client->multi, &wake, 1, timeout_ms, NULL);
    if (client->state == IDLE)
        return NULL;
    if (curl_multi_perform(client->multi, &count))
        return finish(client, CURLE_OUT_OF_MEMORY);

    const CURLMsg *done = curl_multi_info_read(client->multi, &count);
    return done ? finish(client, done->data.result) : NULL;
}

void influx_client_close(struct influx_client *client)
{
    if (!client)
        return;
    if (client->state == SENDING)
        curl_multi_remove_handle(client->multi, client->easy);
    curl_easy_cleanup(client->easy);
    curl_multi_cleanup(client->multi);
    curl_slist_free_all(client->headers);
    free(client);
    curl_global_cleanup();
}
