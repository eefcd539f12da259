#include "exporters/influx_policy.h"

#include "common/text.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define FIRST_DELAY_NS NS_PER_S
#define LONGEST_DELAY_NS (30 * NS_PER_S)
#define LONGEST_RETRY_AFTER_NS (300 * NS_PER_S)

enum influx_outcome influx_outcome_of(const struct influx_reply *reply)
{
    long status = reply->status;

    if (!status)
        return reply->fault == FAULT_SECRET ? INFLUX_MISCONFIGURED : INFLUX_UNREACHABLE;
    if (status < 300)
        return INFLUX_STORED;
    if (status == 400 || status == 422)
        return INFLUX_REFUSED;
    if (status == 413)
        return INFLUX_TOO_LARGE;
    return status == 408 || status == 429 || status >= 500 ? INFLUX_BUSY : INFLUX_MISCONFIGURED;
}

int64_t influx_retry_delay_ns(const struct influx_reply *reply, unsigned failures, double chance)
{
    double delay = (double)LONGEST_DELAY_NS;

    if ((reply->status == 429 || reply->status == 503) && reply->retry_after_ns)
        return MIN(reply->retry_after_ns, LONGEST_RETRY_AFTER_NS);
    if (influx_outcome_of(reply) != INFLUX_MISCONFIGURED)
        delay = fmin(delay, ldexp((double)FIRST_DELAY_NS, (int)MIN(failures, 32) - 1));
    return (int64_t)(delay * (1 - chance / 2)); /* nodes that failed together drift apart */
}

void influx_explain(const struct influx_reply *reply, const struct sink_settings *settings,
                    struct error *err)
{
    struct influx_reply copy = *reply;
    const char *text = text_trim(copy.text);
    long status = reply->status;

    if (status)
        error_record(err, EIO, "the server answered %ld%s%s", status, *text ? ": " : "", text);
    else
        error_record(err, EIO, "%s", text);

    if (!status && reply->fault == FAULT_SECRET)
        error_remedy(err,
                     "it must hold the secret alone, and the agent's user must be able to read it");
    else if (!status && reply->fault == FAULT_CERTIFICATE)
        error_remedy(err,
                     "ca_file must hold the server's authority, and url a name in its certificate");
    else if (!status)
        error_remedy(err, "check that the database is running at this url");
    else if (status == 404 && strstr(text, "database not found"))
        error_remedy(err, "create it, with: influx -execute 'CREATE DATABASE \"%s\"'",
                     settings->database);
    else if (strstr(text, "retention policy not found"))
        error_remedy(err, "create the policy, or correct retention_policy");
    else if (status == 401 || status == 403)
        error_remedy(err, "check the credentials in token_file, or in username and password_file, "
                          "and that they may write");
    else if (status >= 300 && status < 400)
        error_remedy(err, "redirects are not followed: set url to the final address");
    else if (influx_outcome_of(reply) == INFLUX_MISCONFIGURED)
        error_remedy(err, "check that url, api and the database's name are right");
}
