/* open_storm SECONDS: opens and closes a software event for that long, and prints how often. */
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    struct perf_event_attr attr = { PERF_TYPE_SOFTWARE, sizeof attr, .exclude_kernel = 1 };
    long opens = 0;

    if (argc != 2) {
        fputs("usage: open_storm SECONDS\n", stderr);
        return EXIT_FAILURE;
    }
    for (double end = now() + strtod(argv[1], NULL); now() < end; opens++) {
        long fd = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);

        if (fd < 0) {
            perror("perf_event_open");
            return EXIT_FAILURE;
        }
        close((int)fd);
    }
    printf("%ld\n", opens);
    return EXIT_SUCCESS;
}
