/* What the reports of doctor, status and job share. */
#pragma once

#include "common/cpuset.h"

#include <jansson.h>

/* Appends outside text so that it cannot steer a terminal. */
void report_add_text(struct buffer *out, const char *text);

/* When memory runs out these leave NULL, like jansson's own, and json_pack() passes that on. */
json_t *json_text(const char *text);         /* valid UTF-8; null for NULL or an empty text */
void json_add(json_t **array, json_t *item); /* takes the item's reference */
void json_put(json_t **object, const char *key, json_t *item); /* the same */
json_t *json_buffer(struct buffer *text);                      /* frees the buffer */
json_t *json_cpus(const struct cpuset *cpus);

/* NULL fails the buffer. */
void json_append(struct buffer *out, const json_t *json, size_t flags);
