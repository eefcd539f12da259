/* Joining the simulation that $SIMNODE_DIR names, and its clock. */
#include "shim.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { EXIT_RIG_FAILED = 125 };

const struct model *model;
struct state *state;

static _Noreturn void die(const char *problem, const char *path)
{
    dprintf(STDERR_FILENO, "simnode: %s %s\n", problem, path);
    _exit(EXIT_RIG_FAILED);
}

static void *map_file(const char *directory, const char *name, size_t least_size, bool writable)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    int fd = REAL(open)(path, (writable ? O_RDWR : O_RDONLY) | O_CLOEXEC);
    if (fd < 0)
        die("cannot open", path);

    off_t size = lseek(fd, 0, SEEK_END);
    if (size < (off_t)least_size)
        die("rebuild the shim: it does not fit", path);
    int protection = PROT_READ | (writable ? PROT_WRITE : 0);
    void *memory = REAL(mmap)(NULL, (size_t)size, protection, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        die("cannot map", path);
    REAL(close)(fd);
    return memory;
}

static void start(void)
{
    const char *directory = getenv("SIMNODE_DIR");
    if (!directory)
        return;

    int saved_errno = errno;
    state = map_file(directory, "state", sizeof *state, true);
    model = map_file(directory, "model", sizeof *model, false);
    if (model->size != sizeof *model)
        die("rebuild the shim: it does not fit the model in", directory);
    log_start(directory);
    affinity_start();
    syscalls_start();
    cpuid_start();
    errno = saved_errno;
}

bool simulating(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    /* A sanitizer's runtime calls in before there is an environment. */
    if (!model && environ)
        pthread_once(&once, start);
    return model;
}

__attribute__((constructor)) static void on_load(void)
{
    simulating();
}

long with_errno(long result)
{
    if (result >= 0)
        return result;
    errno = (int)-result;
    return -1;
}

uint64_t monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* The clock is read inside the sequence lock, as a step reads it too: so no instant after a step
 * is ever reckoned with the factor from before it. */
struct instant instant_now(void)
{
    const volatile struct load *load = &state->load;

    for (;; sched_yield()) {
        uint64_t sequence = load->sequence;
        struct instant now = { .ns = monotonic_ns() };
        now.work_ns = load->since.work_ns + (double)(now.ns - load->since.ns) * load->factor;
        if (sequence % 2 == 0 && sequence == load->sequence)
            return now;
    }
}
