/* Spins on the clock. For each millisecond it prints what it lost in gaps, how long the kernel did
 * not count it as running, and the CPU time that another process had before. All are nanoseconds.
 *
 *     busy_loop MILLISECONDS PID
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* A turn of the loop takes some 30 ns, and the shortest interrupt ten times that. */
enum { FRAME_NS = 1000 * 1000, SHORTEST_GAP_NS = 200 };

struct frame {
    int64_t lost_ns, absent_ns, others_ns;
};

static int64_t clock_ns(clockid_t clock)
{
    struct timespec now;

    if (clock_gettime(clock, &now))
        err(1, "cannot read a clock");
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* The clocks of CPU time take a system call. That is a gap like any other, since the loop may lose
 * the CPU in it. */
static void spin(struct frame *frames, long count, clockid_t other)
{
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC), ran_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

    for (struct frame *frame = frames; frame < frames + count; frame++) {
        int64_t start_ns = now_ns, ran_before_ns = ran_ns;

        frame->others_ns = clock_ns(other);
        while (now_ns < start_ns + FRAME_NS) {
            int64_t gap_ns = clock_ns(CLOCK_MONOTONIC) - now_ns;

            frame->lost_ns += gap_ns >= SHORTEST_GAP_NS ? gap_ns : 0;
            now_ns += gap_ns;
        }
        ran_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        frame->absent_ns = now_ns - start_ns - (ran_ns - ran_before_ns);
    }
}

int main(int argc, char **argv)
{
    clockid_t other;

    if (argc != 3 || clock_getcpuclockid((pid_t)strtol(argv[2], NULL, 10), &other))
        errx(2, "usage: busy_loop MILLISECONDS PID");

    long count = strtol(argv[1], NULL, 10);
    struct frame *frames = malloc((size_t)count * sizeof *frames);
    if (!frames)
        err(1, "cannot keep %ld frames", count);
    for (long i = 0; i < count; i++) /* so that no page fault comes later */
        frames[i] = (struct frame){ .others_ns = -1 };
    spin(frames, count, other);
    for (long i = 0; i < count; i++)
        printf("%" PRId64 " %" PRId64 " %" PRId64 "\n", frames[i].lost_ns, frames[i].absent_ns,
               frames[i].others_ns);
    free(frames);
    return 0;
}
