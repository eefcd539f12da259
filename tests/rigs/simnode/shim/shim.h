/* The preloaded half of simnode, which plays the kernel: perf events, CPU affinity and CPUID.
 * It knows no machine. Every file includes this header first. */
#ifndef SIMNODE_SHIM_H
#define SIMNODE_SHIM_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
/* Both make the C library's headers rename or wrap functions that the shim defines. */
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS

#include "model.h"

#include <dlfcn.h>
#include <sched.h>
#include <stdbool.h>
#include <stddef.h>

/* The definition of `function` that the shim hides. */
#define REAL(function)                                                                             \
    (__extension__({                                                                               \
        static __typeof__(function) *next;                                                         \
        if (!next)                                                                                 \
            next = (__typeof__(function) *)dlsym(RTLD_NEXT, #function);                            \
        next;                                                                                      \
    }))

/* Adds one to a field of the shared state and gives the new value. */
#define TALLY(field) __atomic_add_fetch(&state->field, 1, __ATOMIC_RELAXED)

enum { MAX_THREADS = 1 << 22, MAX_MASKS = 1 << 15, MAX_MOVES = 1 << 16 };

struct instant {
    uint64_t ns;    /* CLOCK_MONOTONIC */
    double work_ns; /* the load factor integrated over time */
};

struct totals {
    uint64_t open, read, ioctl, close, ipis, failed_opens, unknown_opens, setaffinity, cpuid;
};

struct load {
    uint64_t sequence; /* odd while a step is being written */
    struct instant since;
    double factor;
};

struct mask {
    cpu_set_t cpus;
    int first;
};

struct move {
    uint64_t number; /* from 1, and written last */
    struct instant at;
    int tid, cpu;
};

/* The file $SIMNODE_DIR/state, shared by all processes of a run. state.py knows the first two. */
struct state {
    struct totals totals;
    struct load load;
    uint64_t last_event_id, last_mask, last_move;
    struct mask masks[MAX_MASKS];
    struct move moves[MAX_MOVES];  /* a ring */
    uint16_t mask_of[MAX_THREADS]; /* by thread id; 0: not known yet */
};

/* For the launcher, which loads the shim to ask about the host. */
int simnode_can_trap_cpuid(void);
int simnode_tsc_mhz(void);

#pragma GCC visibility push(hidden)

/* start.c */
extern const struct model *model;
extern struct state *state;
/* Whether this process is in a simulation. Until it says so, model and state are NULL. */
bool simulating(void);
/* Turns -errno into the C library's convention. */
long with_errno(long result);
uint64_t monotonic_ns(void);
struct instant instant_now(void);

/* affinity.c. A thread id of 0 is the caller; a mask is an index into state->masks. */
void affinity_start(void);
int thread_id(void);
bool thread_exists(int tid);
int thread_mask(int tid);
int thread_cpu(int tid);
/* Gives the calling thread its creator's mask, unless it has been given one already. */
void thread_inherit(int mask);
/* Returns the mask of the online CPUs among `cpus`, or -errno. */
int mask_intern(size_t size, const cpu_set_t *cpus);

/* cpuid.c */
void cpuid_start(void);
long cpuid_allow(bool allow);

/* energy.c */
bool is_energy_file(const char *path);
/* Returns a descriptor of the file as it is now, or -errno. */
int energy_open(const char *path);

/* log.c */
void log_start(const char *directory);

/* syscalls.c */
void syscalls_start(void);

#pragma GCC visibility pop

#endif
