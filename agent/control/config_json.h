/* The running config as `hpmon status` shows it, made from the tables of keys. */
#pragma once

#include "config/config.h"

#include <jansson.h>

/* A config holds the paths of secrets, and never the secrets. */
json_t *jsonify_config(const struct config *config);
