/* Built with AddressSanitizer by test_simnode.py. A thread on CPU 3 counts its instructions and
 * prints their rate; given an address, the program then reads it. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <linux/perf_event.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static void *count_instructions(void *rate)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_HARDWARE,
        .size = sizeof attr,
        .config = PERF_COUNT_HW_INSTRUCTIONS,
        .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
    };
    struct {
        uint64_t count, running_ns;
    } reading;

    int fd = (int)syscall(SYS_perf_event_open, &attr, -1, sched_getcpu(), -1, 0L);
    usleep(1000);
    if (read(fd, &reading, sizeof reading) == sizeof reading)
        *(double *)rate = 1e9 * reading.count / reading.running_ns;
    close(fd);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    cpu_set_t cpus;
    double rate = 0;

    CPU_ZERO(&cpus);
    CPU_SET(3, &cpus);
    if (sched_setaffinity(0, sizeof cpus, &cpus) ||
        pthread_create(&thread, NULL, count_instructions, &rate) || pthread_join(thread, NULL))
        return EXIT_FAILURE;
    printf("%f\n", rate);
    return argc > 1 ? *(volatile char *)strtoul(argv[1], NULL, 0) : EXIT_SUCCESS;
}
