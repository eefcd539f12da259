/* count_across threads|migrate CPU COUNT [CPU COUNT]...: retires each COUNT of instructions on its
 * CPU, one after another, each in a new thread or all in the main one. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *run_leg(void *argument)
{
    char **leg = argument;
    unsigned long rounds = strtoul(leg[1], NULL, 10) / 2 + 1;
    cpu_set_t cpus;

    CPU_ZERO(&cpus);
    CPU_SET(strtoul(leg[0], NULL, 10), &cpus);
    if (sched_setaffinity(0, sizeof cpus, &cpus)) {
        perror("sched_setaffinity");
        _Exit(EXIT_FAILURE);
    }
#ifdef __aarch64__
    __asm__ volatile("1: subs %0, %0, #1\n\tb.ne 1b" : "+r"(rounds) : : "cc");
#else
    __asm__ volatile("1: dec %0\n\tjnz 1b" : "+r"(rounds) : : "cc");
#endif
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc < 4 || argc % 2) {
        fputs("usage: count_across threads|migrate CPU COUNT [CPU COUNT]...\n", stderr);
        return EXIT_FAILURE;
    }
    for (char **leg = argv + 2; *leg; leg += 2) {
        pthread_t thread;

        if (!strcmp(argv[1], "migrate"))
            run_leg(leg);
        else if (pthread_create(&thread, NULL, run_leg, leg) || pthread_join(thread, NULL))
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
