/* Single-steps the integer loops of `hpmon verify`, and prints for each what it claims of one
 * iteration and what the CPU did: NAME CLAIMED_INSTRUCTIONS CLAIMED_BRANCHES STEPS BRANCHES. */
#include "groups/checks/loops.h"

#include <elf.h>
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

struct steps {
    long instructions, branches;
};

/* Direct branches only: the rest are outside the loop, and the same for any length. */
static bool is_at_branch(pid_t child)
{
    struct user_regs_struct registers;
    struct iovec vector = { &registers, sizeof registers };

    if (ptrace(PTRACE_GETREGSET, child, (void *)NT_PRSTATUS, &vector))
        err(1, "PTRACE_GETREGSET");
#ifdef __x86_64__
    uint32_t code = (uint32_t)ptrace(PTRACE_PEEKTEXT, child, (void *)registers.rip, NULL);
    return (code & 0xf0) == 0x70 || (code & 0xf0ff) == 0x800f || /* Jcc, short and near */
           (code & 0xfd) == 0xe9;                                /* JMP, both */
#else
    uint32_t code = (uint32_t)ptrace(PTRACE_PEEKTEXT, child, (void *)registers.pc, NULL);
    return code >> 24 == 0x54 || (code >> 26 & 0x1f) == 0x05 || /* B.cond; B and BL */
           (code >> 26 & 0x1f) == 0x0d;                         /* CBZ, CBNZ, TBZ and TBNZ */
#endif
}

/* From the child's first stop to the signal after the loop. */
static struct steps step_through(const struct integer_loop *loop, uint64_t iterations)
{
    struct steps steps = { 0 };
    pid_t child = fork();
    int status;

    if (child < 0)
        err(1, "fork");
    if (!child) {
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL))
            err(1, "PTRACE_TRACEME");
        kill(getpid(), SIGSTOP);
        loop->run(NULL, iterations);
        kill(getpid(), SIGUSR1);
        _exit(0);
    }
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status) &&
           WSTOPSIG(status) != SIGUSR1) {
        steps.instructions++;
        steps.branches += is_at_branch(child);
        if (ptrace(PTRACE_SINGLESTEP, child, NULL, NULL))
            err(1, "PTRACE_SINGLESTEP");
    }
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return steps;
}

static void print(const char *name, const struct integer_loop *loop)
{
    struct steps few = step_through(loop, 10), many = step_through(loop, 110);

    printf("%s %u %u %g %g\n", name, loop->instructions, loop->branches,
           (double)(many.instructions - few.instructions) / 100,
           (double)(many.branches - few.branches) / 100);
}

int main(void)
{
    print("plain", &loop_plain);
    print("branchy", &loop_branchy);
    return 0;
}
