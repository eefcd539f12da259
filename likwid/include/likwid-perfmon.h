#ifndef LIKWID_PERFMON_H
#define LIKWID_PERFMON_H

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

enum { DEBUGLEV_ONLY_ERROR, DEBUGLEV_INFO, DEBUGLEV_DETAIL, DEBUGLEV_DEVELOP };

extern int perfmon_verbosity;
void perfmon_setVerbosity(int level);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
