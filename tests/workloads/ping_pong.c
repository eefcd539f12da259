/* ping_pong ROUNDS: writes a byte and reads one, that often, and then tells standard error how many
 * nanoseconds it took. Two of them, joined by pipes, do little but switch to each other. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static void play(long rounds)
{
    for (char ball = 0; rounds > 0; rounds--)
        if (write(STDOUT_FILENO, &ball, 1) != 1 || read(STDIN_FILENO, &ball, 1) != 1)
            errx(1, "the partner has left");
}

int main(int argc, char **argv)
{
    struct timespec start, end;

    if (argc != 2)
        errx(2, "usage: ping_pong ROUNDS");
    play(1); /* the partner has started */
    clock_gettime(CLOCK_MONOTONIC, &start);
    play(strtol(argv[1], NULL, 10));
    clock_gettime(CLOCK_MONOTONIC, &end);
    fprintf(stderr, "%lld\n",
            (end.tv_sec - start.tv_sec) * 1000000000LL + end.tv_nsec - start.tv_nsec);
    return 0;
}
