/* batch_job SECONDS BUSY_SECONDS MEBIBYTES: computes for that much CPU time, fills that much
 * memory for a moment, and sleeps until it has been awake for SECONDS. It prints as JSON what it
 * did, with the stretches of the monotonic clock in which it was not suspended. */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

static const struct timespec tick = { .tv_nsec = 20000000 };
static const double longest_tick_seconds = 0.5;

static double seconds_of(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void compute(double cpu_seconds)
{
    while (seconds_of(CLOCK_PROCESS_CPUTIME_ID) < cpu_seconds)
        for (int i = 0; i < 10000; i++)
            __asm__ volatile(".rept 200; nop; .endr");
}

static void stay_awake(double start, double seconds)
{
    double last = seconds_of(CLOCK_MONOTONIC);

    while (last - start < seconds) {
        nanosleep(&tick, NULL);

        double now = seconds_of(CLOCK_MONOTONIC);
        if (now - last > longest_tick_seconds) {
            printf("[%f, %f], ", start, last);
            seconds -= last - start;
            start = now;
        }
        last = now;
    }
    printf("[%f, %f]", start, last);
}

static void print_cpus(void)
{
    cpu_set_t cpus;
    const char *comma = "";

    sched_getaffinity(0, sizeof cpus, &cpus);
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cpus)) {
            printf("%s%zu", comma, cpu);
            comma = ", ";
        }
}

int main(int argc, char **argv)
{
    double start = seconds_of(CLOCK_MONOTONIC);

    if (argc != 4) {
        fputs("usage: batch_job SECONDS BUSY_SECONDS MEBIBYTES\n", stderr);
        return EXIT_FAILURE;
    }

    compute(strtod(argv[2], NULL));

    size_t bytes = strtoul(argv[3], NULL, 10) << 20;
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (memory == MAP_FAILED) {
        perror("mmap");
        return EXIT_FAILURE;
    }
    munmap(memory, bytes);
    fputs("{\"awake\": [", stdout);
    stay_awake(start, strtod(argv[1], NULL));
    fputs("], \"cpus\": [", stdout);
    print_cpus();
    printf("], \"cpu_seconds\": %f, \"bytes\": %zu}\n", seconds_of(CLOCK_PROCESS_CPUTIME_ID),
           bytes);
    return EXIT_SUCCESS;
}
