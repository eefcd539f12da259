/* What the agent does for each request on the control socket. */
#pragma once

#include "agent/control_request.h"
#include "agent/reloader.h"

struct control_context {
    const struct reloader *reloader; /* has the config in force */
    struct agent *agent;
    const struct outlets *outlets;
};

extern const struct control_verb control_verbs[];
