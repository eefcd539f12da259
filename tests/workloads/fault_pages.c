/* fault_pages COUNT: causes COUNT minor page faults, besides about a hundred for starting. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Less than a huge page, and reused, so that any count needs little memory. */
enum { PAGES = 256 };

int main(int argc, char **argv)
{
    long count = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    size_t page = (size_t)sysconf(_SC_PAGESIZE), size = PAGES * page;

    if (count <= 0) {
        fputs("usage: fault_pages COUNT\n", stderr);
        return EXIT_FAILURE;
    }
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        perror("mmap");
        return EXIT_FAILURE;
    }
    /* Smaller huge pages would serve several pages per fault. Fails where there are none. */
    madvise(memory, size, MADV_NOHUGEPAGE);
    for (long i = 0; i < count; i++) {
        if (i % PAGES == 0 && madvise(memory, size, MADV_DONTNEED) != 0) {
            perror("madvise");
            return EXIT_FAILURE;
        }
        ((volatile char *)memory)[(size_t)(i % PAGES) * page] = 1;
    }
    return EXIT_SUCCESS;
}
