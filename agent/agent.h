/* The measuring loop, as a state machine: wait until its deadline, then let it advance. It never
 * waits for anyone else. */
#pragma once

#include "agent/outlets.h"

struct agent;

/* Plans, opens the counters and logs what it found. Borrows its arguments; the outlets need not
 * have started yet. */
int agent_open(const struct host *host, const struct config *config, const struct outlets *outlets,
               struct agent **out, struct error *err);
void agent_close(struct agent *agent); /* accepts NULL */

/* Starts a first rotation of the given length. Later ones follow the wall clock. */
void agent_start(struct agent *agent, int64_t length_ns);
int64_t agent_deadline(const struct agent *agent);
/* Moves on to the next slice. At a rotation's end it returns the snapshot, with a reference that
 * the caller releases; otherwise NULL. */
struct snapshot *agent_advance(struct agent *agent);
