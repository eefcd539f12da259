/* The CPUID instruction: made to fault, and answered from the SIGSEGV handler. */
#include "shim.h"

#include <asm/prctl.h>
#include <cpuid.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { EAX, EBX, ECX, EDX, REGISTER_COUNT };

static const unsigned char cpuid_opcode[] = { 0x0f, 0xa2 };

static bool trapping;
static struct sigaction program_action; /* what the program believes to be installed */

long cpuid_allow(bool allow)
{
    return REAL(syscall)(SYS_arch_prctl, ARCH_SET_CPUID, (long)allow);
}

static const struct leaf *find_leaf(uint32_t number, uint32_t subleaf)
{
    for (const struct leaf *leaf = model->leaves; leaf < model->leaves + model->leaf_count;
         leaf++) {
        if (leaf->number == number && (leaf->subleaf < 0 || (uint32_t)leaf->subleaf == subleaf))
            return leaf;
    }
    return NULL;
}

/* The leaves that tell which CPU is asking. */
static void add_identity(uint32_t number, uint32_t *answer)
{
    const struct cpu *cpu = &model->cpus[thread_cpu(0)];

    if (number == 1) {
        answer[EBX] |= cpu->apic_id << 24;
    } else if (number == 0xb || number == 0x1f) {
        answer[EDX] = cpu->apic_id;
    } else if (number == 0x8000001e) {
        answer[EAX] = cpu->apic_id;
        answer[EBX] |= (cpu->apic_id >> 1) & 0xff;
        answer[ECX] = cpu->socket;
    }
}

static void look_up(uint32_t number, uint32_t subleaf, uint32_t *answer)
{
    const struct leaf *leaf = find_leaf(number, subleaf);
    if (!leaf)
        return;

    if (leaf->keep[EAX] | leaf->keep[EBX] | leaf->keep[ECX] | leaf->keep[EDX]) {
        cpuid_allow(true);
        __cpuid_count(number, subleaf, answer[EAX], answer[EBX], answer[ECX], answer[EDX]);
        cpuid_allow(false);
    }
    for (int i = 0; i < REGISTER_COUNT; i++)
        answer[i] = (answer[i] & leaf->keep[i]) | leaf->set[i];
    add_identity(number, answer);
}

static void emulate(greg_t *registers)
{
    uint32_t answer[REGISTER_COUNT] = { 0 };

    look_up((uint32_t)registers[REG_RAX], (uint32_t)registers[REG_RCX], answer);
    registers[REG_RAX] = answer[EAX];
    registers[REG_RBX] = answer[EBX];
    registers[REG_RCX] = answer[ECX];
    registers[REG_RDX] = answer[EDX];
    registers[REG_RIP] += (greg_t)sizeof cpuid_opcode;
    TALLY(totals.cpuid);
}

static void pass_to_program(int number, siginfo_t *info, void *context)
{
    struct sigaction action = program_action;

    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        REAL(signal)(number, SIG_DFL);
        raise(number);
        return;
    }
    if ((unsigned)action.sa_flags & SA_RESETHAND)
        program_action.sa_handler = SIG_DFL;
    action.sa_sigaction(number, info, context);
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const unsigned char *code = (const unsigned char *)registers[REG_RIP];

    if (info->si_code == SI_KERNEL && code[0] == cpuid_opcode[0] && code[1] == cpuid_opcode[1])
        emulate(registers);
    else
        pass_to_program(number, info, context);
}

void cpuid_start(void)
{
    struct sigaction ours = {
        .sa_sigaction = on_fault,
        .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER,
    };

    if (!model->trap_cpuid)
        return;
    REAL(sigaction)(SIGSEGV, &ours, &program_action);
    trapping = true;
    cpuid_allow(false);
}

int sigaction(int number, const struct sigaction *action, struct sigaction *old_action)
{
    if (number != SIGSEGV || !trapping)
        return REAL(sigaction)(number, action, old_action);

    struct sigaction before = program_action;
    if (action)
        program_action = *action;
    if (old_action)
        *old_action = before;
    return 0;
}

sighandler_t signal(int number, sighandler_t handler)
{
    if (number != SIGSEGV || !trapping)
        return REAL(signal)(number, handler);

    sighandler_t before = program_action.sa_handler;
    program_action = (struct sigaction){ .sa_handler = handler };
    return before;
}

/* A fault while SIGSEGV is blocked would kill the program. */
int pthread_sigmask(int how, const sigset_t *signals, sigset_t *old_signals)
{
    if (!signals || !trapping || how == SIG_UNBLOCK)
        return REAL(pthread_sigmask)(how, signals, old_signals);

    sigset_t others = *signals;
    sigdelset(&others, SIGSEGV);
    return REAL(pthread_sigmask)(how, &others, old_signals);
}

int sigprocmask(int how, const sigset_t *signals, sigset_t *old_signals)
{
    return (int)with_errno(-pthread_sigmask(how, signals, old_signals));
}
