/* What `hpmon status` shows. Every local user may read it. */
#pragma once

#include "agent/reloader.h"

/* Appends it as JSON. Reads no file, and waits for nothing. */
int status_report(const struct reloader *reloader, struct agent *agent,
                  const struct outlets *outlets, struct buffer *out, struct error *err);
/* Appends that JSON in words. */
int status_as_text(const char *json, struct buffer *out, struct error *err);
