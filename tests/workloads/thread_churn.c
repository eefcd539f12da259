/* thread_churn SECONDS: starts and joins threads without a pause. The kernel refuses to read an
 * inherited group while a thread's copy of it is not whole. */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

static void *do_nothing(void *unused)
{
    return unused;
}

static double now_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return EXIT_FAILURE;
    for (double end = now_seconds() + strtod(argv[1], NULL); now_seconds() < end;) {
        pthread_t thread;

        if (pthread_create(&thread, NULL, do_nothing, NULL) || pthread_join(thread, NULL))
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
