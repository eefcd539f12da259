/* The C library's entry points through which a program reaches its events. */
#include "events.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* What read() becomes with _FORTIFY_SOURCE. */
ssize_t __read_chk(int fd, void *buffer, size_t size, size_t room);
#if !__GLIBC_PREREQ(2, 29)
int getcpu(unsigned *cpu, unsigned *node);
#endif

/* Recursive, because a signal handler may read an event. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static void reset_lock(void)
{
    lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

void syscalls_start(void)
{
    pthread_atfork(NULL, NULL, reset_lock);
}

static long open_event(const struct open_request *request)
{
    pthread_mutex_lock(&lock);
    long result = event_open(request);
    pthread_mutex_unlock(&lock);
    return with_errno(result);
}

ssize_t read(int fd, void *buffer, size_t size)
{
    if (!event_of(fd))
        return REAL(read)(fd, buffer, size);

    pthread_mutex_lock(&lock);
    long result = event_of(fd) ? event_read(event_of(fd), buffer, size) : -EBADF;
    pthread_mutex_unlock(&lock);
    return with_errno(result);
}

ssize_t __read_chk(int fd, void *buffer, size_t size, size_t room)
{
    return size <= room ? read(fd, buffer, size) : REAL(__read_chk)(fd, buffer, size, room);
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    unsigned long argument = va_arg(arguments, unsigned long);
    va_end(arguments);
    if (!event_of(fd))
        return REAL(ioctl)(fd, request, argument);

    pthread_mutex_lock(&lock);
    long result = event_of(fd) ? event_ioctl(event_of(fd), (unsigned)request, argument) : -EBADF;
    pthread_mutex_unlock(&lock);
    return (int)with_errno(result);
}

int close(int fd)
{
    if (event_of(fd)) {
        pthread_mutex_lock(&lock);
        event_close(fd);
        pthread_mutex_unlock(&lock);
    }
    return REAL(close)(fd);
}

/* An event's user page is all zero: no RDPMC, so a correct caller falls back to read(). */
void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    if (event_of(fd))
        return REAL(mmap)(address, size, protection, flags | MAP_ANONYMOUS, -1, offset);
    return REAL(mmap)(address, size, protection, flags, fd, offset);
}

__typeof__(mmap) mmap64 __attribute__((alias("mmap")));

int getcpu(unsigned *cpu, unsigned *node)
{
    if (!simulating())
        return (int)REAL(syscall)(SYS_getcpu, cpu, node, NULL);
    if (cpu)
        *cpu = (unsigned)thread_cpu(0);
    if (node)
        *node = model->cpus[thread_cpu(0)].socket;
    return 0;
}

/* Unlike its wrapper, the system call returns the size of the kernel's mask. */
static long raw_getaffinity(pid_t tid, size_t size, cpu_set_t *cpus)
{
    return sched_getaffinity(tid, size, cpus) ? -1 : (model->cpu_count + 63) / 64 * 8;
}

long syscall(long number, ...)
{
    long arg[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        arg[i] = va_arg(arguments, long);
    va_end(arguments);

    switch (simulating() ? number : -1) {
    case SYS_read:
        return read((int)arg[0], (void *)arg[1], (size_t)arg[2]);
    case SYS_ioctl:
        return ioctl((int)arg[0], (unsigned long)arg[1], arg[2]);
    case SYS_close:
        return close((int)arg[0]);
    case SYS_getcpu:
        return getcpu((unsigned *)arg[0], (unsigned *)arg[1]);
    case SYS_sched_setaffinity:
        return sched_setaffinity((pid_t)arg[0], (unsigned)arg[1], (const cpu_set_t *)arg[2]);
    case SYS_sched_getaffinity:
        return raw_getaffinity((pid_t)arg[0], (unsigned)arg[1], (cpu_set_t *)arg[2]);
    case SYS_perf_event_open:
        return open_event(&(struct open_request){
            .attr = (const struct perf_event_attr *)arg[0],
            .pid = (int)arg[1],
            .cpu = (int)arg[2],
            .group_fd = (int)arg[3],
            .flags = (unsigned long)arg[4],
        });
    default:
        return REAL(syscall)(number, arg[0], arg[1], arg[2], arg[3], arg[4], arg[5]);
    }
}
