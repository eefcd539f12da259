/* CPU affinity. A thread "runs" on the first CPU of its mask; the real mask is never touched. */
#include "shim.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

enum { ALL_ONLINE = 1 }; /* the first mask that the first process interns */

static _Thread_local int own_tid, mask_before_fork;

int thread_id(void)
{
    if (!own_tid)
        own_tid = (int)REAL(syscall)(SYS_gettid);
    return own_tid;
}

bool thread_exists(int tid)
{
    return tid == 0 || (tid > 0 && (kill(tid, 0) == 0 || errno == EPERM));
}

int thread_mask(int tid)
{
    int mask = state->mask_of[tid ? tid : thread_id()];
    if (!mask)
        mask = state->mask_of[getpid()];
    return mask ? mask : ALL_ONLINE;
}

int thread_cpu(int tid)
{
    return state->masks[thread_mask(tid)].first;
}

void thread_inherit(int mask)
{
    __sync_bool_compare_and_swap(&state->mask_of[thread_id()], 0, (uint16_t)mask);
}

int mask_intern(size_t size, const cpu_set_t *cpus)
{
    struct mask mask = { .first = -1 };
    for (int cpu = (int)model->cpu_count - 1; cpu >= 0; cpu--) {
        if (model->cpus[cpu].online && CPU_ISSET_S((size_t)cpu, size, cpus)) {
            CPU_SET((size_t)cpu, &mask.cpus);
            mask.first = cpu;
        }
    }
    if (mask.first < 0)
        return -EINVAL;

    for (uint64_t id = 1; id <= state->last_mask && id < MAX_MASKS; id++) {
        if (state->masks[id].first == mask.first && CPU_EQUAL(&state->masks[id].cpus, &mask.cpus))
            return (int)id;
    }
    uint64_t id = TALLY(last_mask);
    if (id >= MAX_MASKS)
        return -ENOMEM;
    state->masks[id] = mask;
    return (int)id;
}

static void before_fork(void)
{
    mask_before_fork = thread_mask(0);
}

static void in_forked_child(void)
{
    own_tid = 0;
    thread_inherit(mask_before_fork);
}

void affinity_start(void)
{
    cpu_set_t all;
    memset(&all, 0xff, sizeof all);
    mask_intern(sizeof all, &all);
    thread_inherit(thread_mask(getppid())); /* vfork and posix_spawn run no fork handlers */
    pthread_atfork(before_fork, NULL, in_forked_child);
}

/* The events that follow this thread may be another process's, which catches up when it reads. */
static void record_move(int tid, int cpu)
{
    uint64_t number = TALLY(last_move);
    struct move *move = &state->moves[number % MAX_MOVES];

    move->at = instant_now();
    move->tid = tid;
    move->cpu = cpu;
    __atomic_store_n(&move->number, number, __ATOMIC_RELEASE);
}

int sched_setaffinity(pid_t tid, size_t size, const cpu_set_t *cpus)
{
    if (!simulating())
        return REAL(sched_setaffinity)(tid, size, cpus);

    TALLY(totals.setaffinity);
    int mask = thread_exists(tid) ? mask_intern(size, cpus) : -ESRCH;
    if (mask < 0)
        return (int)with_errno(mask);
    if (!tid)
        tid = thread_id();
    state->mask_of[tid] = (uint16_t)mask;
    record_move(tid, state->masks[mask].first);
    return 0;
}

int sched_getaffinity(pid_t tid, size_t size, cpu_set_t *cpus)
{
    if (!simulating())
        return REAL(sched_getaffinity)(tid, size, cpus);
    if (size * 8 < (size_t)model->cpu_count || size % sizeof(long))
        return (int)with_errno(-EINVAL);
    if (!thread_exists(tid))
        return (int)with_errno(-ESRCH);

    memset(cpus, 0, size);
    memcpy(cpus, &state->masks[thread_mask(tid)].cpus, size < sizeof *cpus ? size : sizeof *cpus);
    return 0;
}

int sched_getcpu(void)
{
    return simulating() ? thread_cpu(0) : REAL(sched_getcpu)();
}

int get_nprocs(void)
{
    return simulating() ? CPU_COUNT(&state->masks[ALL_ONLINE].cpus) : REAL(get_nprocs)();
}

int get_nprocs_conf(void)
{
    return simulating() ? (int)model->cpu_count : REAL(get_nprocs_conf)();
}

long sysconf(int name)
{
    if (name == _SC_NPROCESSORS_ONLN)
        return get_nprocs();
    if (name == _SC_NPROCESSORS_CONF)
        return get_nprocs_conf();
    return REAL(sysconf)(name);
}
