/* Makes the GPU calls of the library that its input names, one a line, and answers each with a line
 * "= RESULT...". So a test can change the stand-in's load between any two. */
#include <likwid.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ROOM = 8 };

static void print_region(const char *tag)
{
    double values[ROOM][ROOM], *events[ROOM], seconds = -1;
    int gpu_count = ROOM, event_count = ROOM, calls = -1;

    for (int i = 0; i < ROOM; i++)
        events[i] = values[i];
    NVMON_MARKER_GET(tag, &gpu_count, &event_count, events, &seconds, &calls);
    printf(" %d %.9f", calls, seconds);
    for (int gpu = 0; calls > 0 && gpu < gpu_count; gpu++)
        for (int i = 0; i < event_count; i++)
            printf(" %.9f", values[gpu][i]);
}

static int start_in_child(const char *tag)
{
    int status = 0;

    fflush(stdout);
    if (!fork())
        exit(-NVMON_MARKER_START(tag));
    wait(&status);
    return -WEXITSTATUS(status);
}

static void close_and_leave(int number)
{
    (void)number;
    NVMON_MARKER_CLOSE;
    _exit(0);
}

static int repeat_until_signal(const char *tag)
{
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = close_and_leave }, NULL);
    ualarm(5000, 0);
    while (!NVMON_MARKER_START(tag))
        NVMON_MARKER_STOP(tag);
    return -1;
}

static int call_marker(const char *name, const char *word)
{
    if (!strcmp(name, "init"))
        return NVMON_MARKER_INIT;
    if (!strcmp(name, "register"))
        return NVMON_MARKER_REGISTER(word);
    if (!strcmp(name, "start"))
        return NVMON_MARKER_START(word);
    if (!strcmp(name, "stop"))
        return LIKWID_NVMARKER_STOP(word);
    if (!strcmp(name, "reset"))
        return NVMON_MARKER_RESET(word);
    if (!strcmp(name, "write"))
        return NVMON_MARKER_WRITE_FILE(word);
    if (!strcmp(name, "fork"))
        return start_in_child(word);
    if (!strcmp(name, "interrupted"))
        return repeat_until_signal(word);
    if (!strcmp(name, "sleep"))
        return usleep(1000 * (useconds_t)atoi(word));
    if (!strcmp(name, "switch"))
        NVMON_MARKER_SWITCH;
    else if (!strcmp(name, "close"))
        NVMON_MARKER_CLOSE;
    else if (!strcmp(name, "_exit"))
        _exit(0);
    else
        abort();
    return 0;
}

static double call_nvmon(const char *name, const char *word)
{
    int n[3] = { 0 }, count = sscanf(word, "%d,%d,%d", &n[0], &n[1], &n[2]);

    if (!strcmp(name, "init"))
        return nvmon_init(count, n);
    if (!strcmp(name, "add"))
        return nvmon_addEventSet(word);
    if (!strcmp(name, "setup"))
        return nvmon_setupCounters(*n);
    if (!strcmp(name, "switch"))
        return nvmon_switchActiveGroup(*n);
    if (!strcmp(name, "start"))
        return nvmon_startCounters();
    if (!strcmp(name, "read"))
        return nvmon_readCounters();
    if (!strcmp(name, "stop"))
        return nvmon_stopCounters();
    if (!strcmp(name, "result"))
        return nvmon_getResult(n[0], n[1], n[2]);
    if (!strcmp(name, "last_result"))
        return nvmon_getLastResult(n[0], n[1], n[2]);
    if (!strcmp(name, "metric"))
        return nvmon_getMetric(n[0], n[1], n[2]);
    if (!strcmp(name, "last_metric"))
        return nvmon_getLastMetric(n[0], n[1], n[2]);
    if (!strcmp(name, "time"))
        return nvmon_getTimeOfGroup(*n);
    if (!strcmp(name, "last_time"))
        return nvmon_getLastTimeOfGroup(*n);
    if (!strcmp(name, "time_to_read"))
        return nvmon_getTimeToLastReadOfGroup(*n);
    if (strcmp(name, "finalize") != 0)
        abort();
    nvmon_finalize();
    return 0;
}

int main(void)
{
    for (char line[1024]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        char name[32] = "", word[512] = "";

        sscanf(line, "%31s %511s", name, word);
        if (!strcmp(name, "get")) {
            putchar('=');
            print_region(word);
            putchar('\n');
        } else {
            printf("= %.9f\n", strncmp(name, "nvmon_", 6) ? call_marker(name, word)
                                                          : call_nvmon(name + 6, word));
        }
    }
    return 0;
}
