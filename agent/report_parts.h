/* What the reports of doctor and status share. */
#pragma once

#include "common/buffer.h"

#include <jansson.h>

/* Appends outside text so that it cannot steer a terminal. */
void report_add_text(struct buffer *out, const char *text);

/* When memory runs out these leave NULL, like jansson's own, and json_pack() passes that on. */
json_t *json_text(const char *text);         /* valid UTF-8; null for NULL or an empty text */
void json_add(json_t **array, json_t *item); /* takes the item's reference */
