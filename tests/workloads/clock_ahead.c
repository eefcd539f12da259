/* Preloaded, it sets the wall clock two days ahead, as a node may find it at a boot. */
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc reserves its own */
__attribute__((visibility("default"))) int clock_gettime(clockid_t clock, struct timespec *time)
{
    int rc = (int)syscall(SYS_clock_gettime, clock, time);

    if (!rc && clock == CLOCK_REALTIME)
        time->tv_sec += 2L * 86400;
    return rc;
}
