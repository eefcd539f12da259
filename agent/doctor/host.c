/* The check of the host collectors. */
#include "agent/doctor/checks.h"

#include "agent/host_watch.h"

static enum finding_level judge(const struct host_watch *watch, struct error *text)
{
    int working = 0;

    if (watch->root_fault.code) {
        *text = watch->root_fault;
        return FINDING_WARNING;
    }
    for (size_t i = 0; i < host_collector_count; i++) {
        const struct collector_health *health = &watch->health[i];

        working += health->state == COLLECTOR_OK;
        if (!collector_is_in_trouble(health))
            continue;
        *text = health->reason;
        error_prefix(text, "%s", host_collectors[i]->name);
        if (!*text->remedy)
            error_remedy(text, "if you can do without it, add %s to host.exclude_collectors",
                         host_collectors[i]->name);
        return FINDING_WARNING;
    }
    return FOUND(FINDING_OK, text, "%d of %zu host collectors have a source here, and read it",
                 working, host_collector_count);
}

enum finding_level doctor_check_host(const struct doctor *d, struct error *text)
{
    struct host_watch watch = { d->os };

    if (host_watch_check(&d->config->host, text))
        return FINDING_PROBLEM; /* the agent would not start */
    host_watch_configure(&watch, &d->config->host);
    host_watch_survey(&watch);

    enum finding_level level = judge(&watch, text);
    host_watch_close(&watch);
    return level;
}
