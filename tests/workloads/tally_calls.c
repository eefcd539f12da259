/* Preloaded, it counts a program's allocations and mutex locks, and prints both at its exit. With
 * TALLY_FILE, it keeps them in that file, with the bytes in use, for a test to read meanwhile. */
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

/* dlsym() may allocate, so these go by glibc's own names. */
void *glibc_malloc(size_t size) __asm__("__libc_malloc");
void *glibc_calloc(size_t nmemb, size_t size) __asm__("__libc_calloc");
void *glibc_realloc(void *ptr, size_t size) __asm__("__libc_realloc");
void glibc_free(void *ptr) __asm__("__libc_free");

static struct tally {
    atomic_long allocations, locks, bytes;
} own, *tally = &own;

__attribute__((constructor)) static void share(void)
{
    const char *path = getenv("TALLY_FILE");

    if (path)
        tally = mmap(NULL, sizeof own, PROT_READ | PROT_WRITE, MAP_SHARED,
                     open(path, O_RDWR | O_CLOEXEC), 0);
}

static void *counted(void *block)
{
    tally->allocations++;
    tally->bytes += (long)malloc_usable_size(block);
    return block;
}

void *malloc(size_t size)
{
    return counted(glibc_malloc(size));
}

void *calloc(size_t nmemb, size_t size)
{
    return counted(glibc_calloc(nmemb, size));
}

void *realloc(void *ptr, size_t size)
{
    tally->bytes -= (long)malloc_usable_size(ptr);
    return counted(glibc_realloc(ptr, size));
}

void free(void *ptr)
{
    tally->bytes -= (long)malloc_usable_size(ptr);
    glibc_free(ptr);
}

int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    int (*lock)(pthread_mutex_t *) = dlsym(RTLD_NEXT, "pthread_mutex_lock");

    tally->locks++;
    return lock(mutex);
}

__attribute__((destructor)) static void report(void)
{
    fprintf(stderr, "%ld %ld\n", (long)tally->allocations, (long)tally->locks);
}
