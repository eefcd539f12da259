#ifndef LIKWID_SYSTEM_H
#define LIKWID_SYSTEM_H

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* The version of LIKWID whose interface the loaded library has. */
int likwid_getMajorVersion(void);
int likwid_getMinorVersion(void);
int likwid_getBugfixVersion(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
