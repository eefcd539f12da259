/* An OpenMP program with markers. Each thread sleeps in "setup" once and in "solve" four times.
 *   two_regions inside|outside   each thread also works for 0.1 s of CPU time in "work", which
 * every thread starts, or only the first */
#include <likwid-marker.h>
#include <omp.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void rest(const char *tag)
{
    LIKWID_MARKER_START(tag);
    usleep(10000);
    LIKWID_MARKER_STOP(tag);
}

static void work(void)
{
    struct timespec used;

    do
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    while (!used.tv_sec && used.tv_nsec < 100000000);
}

static void run_thread(const char *place)
{
    if (place) {
        bool marked = !omp_get_thread_num() || !strcmp(place, "inside");

        if (marked)
            LIKWID_MARKER_START("work");
        work();
        if (marked)
            LIKWID_MARKER_STOP("work");
        return;
    }
    LIKWID_MARKER_REGISTER("setup");
    LIKWID_MARKER_REGISTER("solve");
    rest("setup");
    for (int i = 0; i < 4; i++)
        rest("solve");
}

int main(int argc, char **argv)
{
    LIKWID_MARKER_INIT;
#pragma omp parallel
    run_thread(argc > 1 ? argv[1] : NULL);
    LIKWID_MARKER_CLOSE;
    return 0;
}
