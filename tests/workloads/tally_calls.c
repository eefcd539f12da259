/* Preloaded, it counts a program's allocations and mutex locks, and prints both at its exit. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

/* dlsym() may allocate, so these go by glibc's own names. */
void *glibc_malloc(size_t size) __asm__("__libc_malloc");
void *glibc_calloc(size_t nmemb, size_t size) __asm__("__libc_calloc");
void *glibc_realloc(void *ptr, size_t size) __asm__("__libc_realloc");

static atomic_long allocations, locks;

void *malloc(size_t size)
{
    allocations++;
    return glibc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
    allocations++;
    return glibc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
    allocations++;
    return glibc_realloc(ptr, size);
}

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    int (*lock)(pthread_mutex_t *) = dlsym(RTLD_NEXT, "pthread_mutex_lock");

    locks++;
    return lock(mutex);
}

__attribute__((destructor)) static void report(void)
{
    fprintf(stderr, "%ld %ld\n", (long)allocations, (long)locks);
}
