/* What the agent does for each request on the control socket. */
#pragma once

#include "agent/control/request.h"
#include "agent/reports/report_store.h"
#include "agent/service/reloader.h"

struct control_context {
    const struct reloader *reloader; /* has the config in force */
    struct agent *agent;
    const struct exporters *exporters;
    struct report_store *reports;
};

extern const struct control_verb control_verbs[];
