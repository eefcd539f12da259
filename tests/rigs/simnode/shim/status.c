/* Opening files: /proc/{self,thread-self,PID}/status gets the simulated CPUs and memory nodes. */
#include "shim.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* What programs built with _FORTIFY_SOURCE call. */
int __open_2(const char *path, int flags);
int __openat_2(int directory, const char *path, int flags);

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Prints the two lines `name` and `name`_list for a set of numbers below `limit`. */
static void print_set(int fd, const char *name, const cpu_set_t *set, size_t limit)
{
    dprintf(fd, "%s:\t", name);
    for (size_t word = (limit + 31) / 32; word-- > 0;) {
        unsigned bits = 0;
        for (size_t bit = 0; bit < 32; bit++)
            bits |= CPU_ISSET(32 * word + bit, set) ? 1U << bit : 0;
        dprintf(fd, "%08x%s", bits, word ? "," : "\n");
    }

    dprintf(fd, "%s_list:", name);
    char separator = '\t';
    for (size_t number = 0; number < limit; number++) {
        if (!CPU_ISSET(number, set))
            continue;
        if (number == 0 || !CPU_ISSET(number - 1, set))
            dprintf(fd, "%c%zu", separator, number);
        else if (!CPU_ISSET(number + 1, set))
            dprintf(fd, "-%zu", number);
        separator = ',';
    }
    dprintf(fd, "\n");
}

static void print_allowed(int fd, int tid)
{
    cpu_set_t nodes;

    CPU_ZERO(&nodes);
    for (int cpu = 0; cpu < model->cpu_count; cpu++)
        CPU_SET(model->cpus[cpu].socket, &nodes);
    print_set(fd, "Cpus_allowed", &state->masks[thread_mask(tid)].cpus, (size_t)model->cpu_count);
    print_set(fd, "Mems_allowed", &nodes, (size_t)CPU_COUNT(&nodes));
}

static void copy_status(FILE *real, int fd, int tid)
{
    char *line = NULL;
    size_t size = 0;

    while (getline(&line, &size, real) > 0) {
        if (starts_with(line, "Cpus_allowed:"))
            print_allowed(fd, tid);
        else if (!starts_with(line, "Cpus_allowed") && !starts_with(line, "Mems_allowed"))
            dprintf(fd, "%s", line);
    }
    free(line);
    lseek(fd, 0, SEEK_SET);
}

/* Returns a descriptor of the simulated copy if `path` is a status file, or else -1. */
static int open_status(const char *path)
{
    char owner[16];
    int end = 0;
    if (!starts_with(path, "/proc/") || sscanf(path, "/proc/%15[^/]/status%n", owner, &end) != 1)
        return -1;
    if (!end || path[end] || !simulating())
        return -1;

    FILE *real = REAL(fopen)(path, "re");
    if (!real)
        return -1;
    int fd = memfd_create("status", MFD_CLOEXEC);
    if (fd >= 0) /* "thread-self" reads as 0, the caller */
        copy_status(real, fd, strcmp(owner, "self") == 0 ? getpid() : atoi(owner));
    fclose(real);
    return fd;
}

int openat(int directory, const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = va_arg(arguments, mode_t);
    va_end(arguments);

    if (is_energy_file(path))
        return (int)with_errno(energy_open(path));
    int fd = open_status(path);
    return fd >= 0 ? fd : REAL(openat)(directory, path, flags, mode);
}

int open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = va_arg(arguments, mode_t);
    va_end(arguments);

    return openat(AT_FDCWD, path, flags, mode);
}

FILE *fopen(const char *path, const char *mode)
{
    if (is_energy_file(path)) {
        int energy = open(path, O_RDONLY);
        return energy >= 0 ? fdopen(energy, "r") : NULL;
    }
    int fd = open_status(path);
    return fd >= 0 ? fdopen(fd, "r") : REAL(fopen)(path, mode);
}

int __open_2(const char *path, int flags)
{
    return open(path, flags, 0);
}

int __openat_2(int directory, const char *path, int flags)
{
    return openat(directory, path, flags, 0);
}

__typeof__(open) open64 __attribute__((alias("open")));
__typeof__(openat) openat64 __attribute__((alias("openat")));
__typeof__(fopen) fopen64 __attribute__((alias("fopen")));
