/* Keeps the sockets' counts for users who may not count them. A window is made of whole rotations
 * and a request reads no counter, so no way of asking shows anything finer than the period. */
#pragma once

#include "agent/series/series.h"

/* It is declared and filled like the series of a plan, but it has none. */
struct relay_store *relay_store_declare(struct series_setup *setup);
/* Call it before the tracker's update, and fill the store after that. */
void relay_store_note_jobs(struct relay_store *store, const struct job_tracker *jobs);
void relay_store_fill(struct relay_store *store, const struct finished_rotation *finished);

/* Appends the latest window, as groups/counting/relay_message.h describes it, or refuses. A
 * socket's counts are those of all jobs on it, so beside another user's job only root gets them. */
int relay_store_answer(const struct relay_store *store, uid_t uid, struct buffer *body,
                       struct error *err);
