/* Which keys and flags exist, and where their values go. Private to this folder. */
#pragma once

#include "config/config.h"
#include "config/document.h"

/* The nodes must live in the config's arena. A failure may leave some fields changed, but never
 * what they pointed to before. */
int keys_apply_file(struct config *config, const struct node *root, struct error *err);
int keys_apply_flag(struct config *config, const char *flag, const struct node *value,
                    struct error *err);
