/* Which keys and flags exist, and where their values go. */
#pragma once

#include "config/config.h"
#include "config/values.h"

extern const struct key config_keys[]; /* those of the top level */

/* The nodes must live in the config's arena. A failure may leave some fields changed, but never
 * what they pointed to before. */
int keys_apply_file(struct config *config, const struct node *root, struct error *err);
int keys_apply_flag(struct config *config, const char *flag, const struct node *value,
                    struct error *err);
