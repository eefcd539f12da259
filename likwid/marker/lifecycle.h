/* The process's run, and the lock that guards it. */
#pragma once

#include "likwid/marker/thread.h"

struct slot *marker_own_slot(void); /* the calling thread's */

/* NULL, and no lock, if there is no run. */
struct run *marker_lock_run(void);
/* Takes the run's lock and returns the calling thread's state, on the active set. Without a run or
 * memory it returns NULL, and holds no lock. */
struct marker_thread *marker_enter(void);
void marker_leave(void);
bool marker_is_active(void);
