#include "common/os/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/syscall.h>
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

/* A marked region counts these instructions, and fcntl() has 30 more than syscall(). */
int descriptor_of(int handle)
{
    unsigned fd = (unsigned)handle % NUMBERS, turn = (unsigned)handle / NUMBERS;

    if (turns[fd] % TURNS != turn) /* as for every negative handle */
        return -1;
    return syscall(SYS_fcntl, (long)fd, (long)F_GETSIG) == MARK ? (int)fd : -1;
}

void descriptor_close(int handle)
{
    int fd = descriptor_of(handle);

    if (fd >= 0)
        close(fd);
}
