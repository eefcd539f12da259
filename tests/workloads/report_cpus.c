/* report_cpus N [COMMAND]: runs N threads, the main one included, with OpenMP if it was compiled
 * for it. Prints a line with the CPUs that each may use, and then runs the command. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_THREADS = 16 };

static void *look(void *mask)
{
    if (sched_getaffinity(0, sizeof(cpu_set_t), mask))
        abort();
    return NULL;
}

static void run_threads(cpu_set_t *masks, int count)
{
#ifdef _OPENMP
#pragma omp parallel for schedule(static, 1) num_threads(count)
    for (int i = 0; i < count; i++)
        look(&masks[i]);
#else
    for (int i = 1; i < count; i++) {
        pthread_t thread;

        if (pthread_create(&thread, NULL, look, &masks[i]) || pthread_join(thread, NULL))
            abort();
    }
    look(&masks[0]);
#endif
}

int main(int argc, char **argv)
{
    static cpu_set_t masks[MAX_THREADS];
    int count = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0;

    if (count < 1 || count > MAX_THREADS)
        return EXIT_FAILURE;
    run_threads(masks, count);
    for (int i = 0; i < count; i++) {
        printf("thread %d:", i);
        for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
            if (CPU_ISSET(cpu, &masks[i]))
                printf(" %d", cpu);
        putchar('\n');
    }
    fflush(stdout);
    return argc > 2 && system(argv[2]);
}
