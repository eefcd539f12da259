#include "exporters/push/policy.h"

#include "common/text.h"
#include "exporters/push/format.h"
#include "exporters/push/secret.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define FIRST_DELAY_NS NS_PER_S
#define LONGEST_DELAY_NS (30 * NS_PER_S)
#define LONGEST_RETRY_AFTER_NS (300 * NS_PER_S)

enum { MAX_BATCH_BYTES = 1000 * 1000, FIRST_PATIENCE = 8, LONGEST_PATIENCE = 256 };

#define GO_WANTS_TLS "Client sent an HTTP request to an HTTPS server"

static const char *first_word(const struct push_reply *reply)
{
    return reply->text + strspn(reply->text, " \t\r\n");
}

/* No database answers a write in HTML, so a web server in front of it has turned the request away.
 * Only the start counts, because a real complaint may quote the points. */
static bool never_reached_database(const struct push_reply *reply)
{
    char first = *first_word(reply);

    return first == '<' || (first && reply->is_html) || text_after(reply->text, GO_WANTS_TLS);
}

enum push_outcome push_classify_usual(const struct push_reply *reply)
{
    long status = reply->status;

    if (status < 300)
        return never_reached_database(reply) ? PUSH_BUSY : PUSH_STORED;
    if (status == 400 || status == 422)
        return never_reached_database(reply) ? PUSH_MISCONFIGURED : PUSH_REFUSED;
    if (status == 413)
        return PUSH_TOO_LARGE;
    return status == 408 || status == 429 || status >= 500 ? PUSH_BUSY : PUSH_MISCONFIGURED;
}

enum push_outcome push_classify_silent(const struct push_reply *reply)
{
    return reply->status < 300 && *first_word(reply) ? PUSH_BUSY : push_classify_usual(reply);
}

enum push_outcome push_outcome_of(const struct push_reply *reply,
                                  const struct sink_settings *settings)
{
    if (reply->status)
        return push_format_of(settings)->classify(reply);
    return reply->fault == FAULT_SECRET ? PUSH_MISCONFIGURED : PUSH_UNREACHABLE;
}

int64_t push_retry_delay_ns(const struct push_reply *reply, enum push_outcome outcome,
                            unsigned failures, double chance)
{
    double delay = (double)LONGEST_DELAY_NS;

    if ((reply->status == 429 || reply->status == 503) && reply->retry_after_ns)
        return MIN(reply->retry_after_ns, LONGEST_RETRY_AFTER_NS);
    if (outcome != PUSH_MISCONFIGURED)
        delay = fmin(delay, ldexp((double)FIRST_DELAY_NS, (int)MIN(failures, 32) - 1));
    return (int64_t)(delay * (1 - chance / 2)); /* nodes that failed together drift apart */
}

void push_explain(const struct push_reply *reply, const struct sink_settings *settings,
                  struct error *err)
{
    struct push_reply copy = *reply;
    const char *text = text_trim(copy.text);
    long status = reply->status;

    if (status)
        error_record(err, EIO, "the server answered %ld%s%s", status, *text ? ": " : "", text);
    else
        error_record(err, EIO, "%s", text);

    if (!status && reply->fault == FAULT_SECRET)
        error_remedy(err, SECRET_REMEDY);
    else if (!status && reply->fault == FAULT_CERTIFICATE)
        error_remedy(err, "ca_file must hold the server's certificate authority, and url must have "
                          "a name from the server's certificate");
    else if (!status)
        error_remedy(err, "check that the database is running at this url");
    else if (status < 300)
        error_remedy(
            err,
            "this is not a database's answer: check url, and any proxy in front of the database");
    else if (strstr(text, "max-series-per-database") || strstr(text, "max-values-per-tag"))
        error_remedy(err, "InfluxDB takes no new series: set this limit to 0 and index-version to "
                          "\"tsi1\" in its config, or shorten its retention policy");
    else if (status == 400 && never_reached_database(reply) &&
             !strncasecmp(settings->url, "http:", 5))
        error_remedy(err, "if this port speaks TLS, start url with https://");
    else if (status == 404 && strstr(text, "database not found"))
        error_remedy(err, "create the database with: influx -execute 'CREATE DATABASE \"%s\"'",
                     settings->database);
    else if (status == 404 && strstr(text, "remote write receiver"))
        error_remedy(err, "start Prometheus with --web.enable-remote-write-receiver");
    else if (status == 400 && (strstr(text, "out of bounds") || strstr(text, "too old sample")))
        error_remedy(err, "check the nodes' clocks, and that the server's out_of_order_time_window "
                          "is longer than max_age");
    else if (strstr(text, "retention policy not found"))
        error_remedy(err, "create the policy, or correct retention_policy");
    else if (status == 401 || status == 403)
        error_remedy(err, "check the credentials in token_file, or in username and password_file, "
                          "and that they may write");
    else if (status >= 300 && status < 400)
        error_remedy(err, "redirects are not followed: set url to the final address");
    else if (push_outcome_of(reply, settings) == PUSH_MISCONFIGURED)
        error_remedy(err, "check that url, api and the database's name are right");
}

struct batch_limit batch_limit_new(void)
{
    return (struct batch_limit){ .bytes = MAX_BATCH_BYTES, .patience = FIRST_PATIENCE };
}

void batch_limit_on_too_large(struct batch_limit *limit, size_t batch_bytes)
{
    unsigned patience = limit->on_trial ? 2 * limit->patience : limit->patience;

    *limit = (struct batch_limit){ .bytes = batch_bytes / 2,
                                   .patience = MIN(patience, LONGEST_PATIENCE) };
}

void batch_limit_on_stored(struct batch_limit *limit, size_t batch_bytes)
{
    /* A small batch says nothing about the limit. */
    if (batch_bytes <= limit->bytes / 2)
        return;
    if (++limit->successes < (limit->on_trial ? FIRST_PATIENCE : limit->patience))
        return;
    *limit = (struct batch_limit){ .bytes = MIN(2 * limit->bytes, MAX_BATCH_BYTES),
                                   .patience = limit->on_trial ? FIRST_PATIENCE : limit->patience,
                                   .on_trial = true };
}
