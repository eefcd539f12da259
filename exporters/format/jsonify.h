/* What all who build JSON with jansson share. */
#pragma once

#include "common/cpuset.h"

#include <jansson.h>

/* When memory runs out these leave NULL, like jansson's own, and json_pack() passes that on. */
json_t *jsonify_text(const char *text);         /* valid UTF-8; null for NULL or an empty text */
json_t *jsonify_number(double value);           /* null unless it is finite */
void jsonify_add(json_t **array, json_t *item); /* takes the item's reference */
void jsonify_put(json_t **object, const char *key, json_t *item); /* the same */
json_t *jsonify_buffer(struct buffer *text);                      /* frees the buffer */
json_t *jsonify_cpus(const struct cpuset *cpus);

/* Takes over the reference, and ends the line. NULL fails the buffer. */
void buffer_add_json(struct buffer *out, json_t *json, size_t flags);
