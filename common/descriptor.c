#include "common/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <unistd.h>

/* A file of ours has this as its signal for O_ASYNC, which is never on. Asking for that has no
 * effect on any file, and no program chooses this one, since glibc reserves it. */
enum { MARK = 32 };

/* A handle is a number and the turn in which we got it, since we may be its next user ourselves. */
enum { NUMBERS = 1 << 20, TURNS = 1 << 11 };
static atomic_ushort turns[NUMBERS];

int descriptor_keep(int fd)
{
    if (fd < 0)
        return fd;

    int code = fd >= NUMBERS ? EMFILE : fcntl(fd, F_SETSIG, MARK) ? errno : 0;
    if (!code)
        return ++turns[fd] % TURNS * NUMBERS + fd;
    close(fd);
    return -code;
}

int descriptor_of(int handle)
{
    int fd = handle % NUMBERS;

    return handle >= 0 && fcntl(fd, F_GETSIG) == MARK && turns[fd] % TURNS == handle / NUMBERS ? fd
                                                                                               : -1;
}

void descriptor_close(int handle)
{
    int fd = descriptor_of(handle);

    if (fd >= 0)
        close(fd);
}
