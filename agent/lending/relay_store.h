/* Keeps the sockets' counts for users who may not count them. A window is made of whole rotations
 * and a request reads no counter, so no way of asking shows anything finer than the period. */
#pragma once

#include "agent/series/series.h"

/* Like a part of a publication, but it has no series. */
struct relay_store *relay_store_declare(struct series_builder *builder);
void relay_store_fill(struct relay_store *store, const struct window *window);

/* Appends the latest window, as groups/relay_message.h describes it, or refuses. */
int relay_store_answer(const struct relay_store *store, struct buffer *body, struct error *err);
