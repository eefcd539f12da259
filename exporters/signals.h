/* A new thread inherits its creator's signal mask. Ours start with every signal blocked, so
 * that the program's own thread gets them, and a broken connection raises no SIGPIPE. */
#pragma once

#include <signal.h>

/* Returns the mask to restore. */
static inline sigset_t signals_block(void)
{
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    return before;
}

static inline void signals_restore(const sigset_t *before)
{
    pthread_sigmask(SIG_SETMASK, before, NULL);
}
