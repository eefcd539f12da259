/* usage: collect_cycles LIBRARY CYCLES SET
 * Makes cc-metric-collector's calls, through dlopen() as it does. Prints the last results, and the
 * descriptors and heap bytes in use after a tenth of the cycles and after all. */
#include <dirent.h>
#include <dlfcn.h>
#include <likwid.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#if !__GLIBC_PREREQ(2, 33)
#define mallinfo2 mallinfo
#endif

enum { MOST_CPUS = 4096 };

static void *library;

static void *find(const char *name)
{
    void *symbol = dlsym(library, name);

    if (!symbol) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    return symbol;
}

#define CALL(name, ...) ((__typeof__(name) *)find(#name))(__VA_ARGS__)
#define MUST(name, ...) check(#name, CALL(name, __VA_ARGS__))

static int check(const char *name, int rc)
{
    if (rc < 0) {
        fprintf(stderr, "%s gives %d\n", name, rc);
        exit(1);
    }
    return rc;
}

static void cycle(const int *cpus, int count, const char *events, int prints)
{
    MUST(perfmon_init, count, cpus);

    int set = MUST(perfmon_addEventSet, events);
    MUST(perfmon_setupCounters, set);
    check("start", CALL(perfmon_startCounters));
    check("read", CALL(perfmon_readCounters));
    check("read", CALL(perfmon_readCounters));

    double sum = 0, seconds = CALL(perfmon_getLastTimeOfGroup, set);
    for (int thread = 0; thread < count; thread++)
        sum += CALL(perfmon_getLastResult, set, 0, thread);
    if (prints)
        printf("count %.0f\nseconds %g\n", sum, seconds);
    check("stop", CALL(perfmon_stopCounters));
    CALL(perfmon_finalize);
}

static void print_use(const char *when)
{
    DIR *folder = opendir("/proc/self/fd");
    int descriptors = 0;

    while (folder && readdir(folder))
        descriptors++;
    if (folder)
        closedir(folder);
    printf("descriptors_%s %d\n", when, descriptors);
    printf("bytes_%s %zu\n", when, (size_t)mallinfo2().uordblks + (size_t)mallinfo2().hblkhd);
}

int main(int argc, char **argv)
{
    static int cpus[MOST_CPUS];
    int leader;

    if (argc != 4 || !(library = dlopen(argv[1], RTLD_LAZY | RTLD_GLOBAL)))
        return 2;
    CALL(HPMmode, 0);
    check("HPMinit", CALL(HPMinit));
    check("topology_init", CALL(topology_init));
    CALL(timer_init);

    int count = CALL(cpustr_to_cpulist, "N", cpus, MOST_CPUS);
    if (CALL(cpustr_to_cpulist, "S0:0", &leader, 1) != 1 || !CALL(timer_getCycleClock))
        return 3;
    MUST(HPMaddThread, (uint32_t)leader);

    long cycles = strtol(argv[2], NULL, 10);
    for (long i = 1; i <= cycles; i++) {
        cycle(cpus, count, argv[3], i == cycles);
        if (i == cycles / 10)
            print_use("early");
    }
    print_use("late");
    CALL(topology_finalize);
    return 0;
}
