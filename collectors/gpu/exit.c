/* Apart, so that the library, which must not end its host, does not link it. */
#include "collectors/gpu/gpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void leave_at_once(int status, void *unused)
{
    (void)unused;
    fflush(NULL);
    _exit(status);
}

/* The last handler to be registered runs first. */
void gpu_prepare_exit(void)
{
    if (gpu_drivers_are_held())
        on_exit(leave_at_once, NULL);
}
