/* hpmon metrics: every series that the agent can export on some node. */
#include "agent/commands/commands.h"

#include "agent/series/series.h"

#include <stdio.h>

void family_print(const struct family *family, const char *labels)
{
    printf("hpmon_%s_%s\t%s\t%s\t%s\n", family->scope, family->name,
           family->is_counter ? "counter" : "gauge", labels, family->help);
}

int command_metrics(const struct invocation *call, struct error *err)
{
    (void)call;
    (void)err;
    metric_series_list();
    job_series_list();
    host_series_list();
    gpu_series_list();
    group_series_list();
    self_series_list();
    event_series_list();
    return 0;
}
