/* What `hpmon status` shows. Every local user may read it, but only root and the agent's user all
 * of it. */
#pragma once

#include "agent/service/reloader.h"

/* Appends it as JSON, for that user. Reads no file, and waits for nothing. */
int status_json(const struct reloader *reloader, struct agent *agent,
                const struct exporters *exporters, uid_t uid, struct buffer *out,
                struct error *err);
/* Appends that JSON in words. */
int status_as_text(const char *json, struct buffer *out, struct error *err);
