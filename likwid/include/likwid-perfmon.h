/* Counting events on a list of CPUs. Include likwid.h, not this file.
 *
 * Ids start at 0. A negative `set` means the active one. A `thread` is an index into the list that
 * perfmon_init() was given. Failures give a negative errno value and a line on standard error.
 * Texts belong to the library until perfmon_finalize(). Call from one thread at a time. */
#ifndef LIKWID_PERFMON_H
#define LIKWID_PERFMON_H

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

enum { DEBUGLEV_ONLY_ERROR, DEBUGLEV_INFO, DEBUGLEV_DETAIL, DEBUGLEV_DEVELOP };

extern int perfmon_verbosity;
void perfmon_setVerbosity(int level);

/* A second call keeps the first list. */
int perfmon_init(int count, const int *cpus);
/* Takes a group's name or an event string; NULL takes LIKWID_EVENTS. Returns the set's id. */
int perfmon_addEventSet(const char *events);
/* Frees everything. perfmon_init() may follow. */
void perfmon_finalize(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
