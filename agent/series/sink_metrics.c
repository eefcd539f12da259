#include "agent/series/sink_metrics.h"

#include "agent/series/quantities.h"
#include "common/log.h"
#include "common/nearest.h"
#include "exporters/clustercockpit.h"

#include <string.h>

static bool has_gauge(const struct layout *layout, const char *name)
{
    VECTOR_FOR_EACH(family, &layout->families)
        if (clustercockpit_takes(*family) && !strcmp((*family)->name, name))
            return true;
    return false;
}

/* A gauge has a family for each scope, and is offered once. */
static void offer_once(struct nearest *nearest, const char *name)
{
    for (size_t i = 0; i < nearest->count; i++)
        if (!strcmp(nearest->best[i], name))
            return;
    nearest_offer(nearest, name);
}

static void explain_unknown(const struct layout *layout, const char *name, struct error *err)
{
    struct nearest nearest = { .typed = name };

    for (const struct quantity *quantity = quantities; quantity->name; quantity++)
        offer_once(&nearest, quantity->name);
    VECTOR_FOR_EACH(family, &layout->families)
        if (clustercockpit_takes(*family))
            offer_once(&nearest, (*family)->name);
    error_record(err, ENOENT, "no gauge of this node, its sockets or its CPUs is named %s", name);
    if (!nearest_suggest(&nearest, err))
        error_remedy(err, "`hpmon groups NAME` lists what a group exports; totals and the series "
                          "of jobs, GPUs and the host cannot be sent");
}

static void check_metric(const struct layout *layout, const struct sink_metric *metric)
{
    struct error problem;

    if (!metric->origin || has_gauge(layout, metric->from))
        return;
    if (quantity_find(metric->from))
        error_record(&problem, ENOENT, "no group measures %s on this node", metric->from);
    else
        explain_unknown(layout, metric->from, &problem);
    log_warning("%s: %s is not sent: %s", metric->origin, metric->name, error_text(&problem));
}

void sink_metrics_log_missing(const struct config *config, const struct layout *layout)
{
    VECTOR_FOR_EACH(sink, &config->influxdb)
        VECTOR_FOR_EACH(metric, &sink->metrics)
            check_metric(layout, metric);
}
