/* What the markers of CPUs and of GPUs do alike: their warnings, their files, and how they stay
 * safe for signal handlers. Only marker_output_open() uses the heap or stdio, given mapped
 * arenas. */
#pragma once

#include "groups/metrics/marker_file.h"

#include <locale.h>
#include <signal.h>

/* A thread takes a lock of the markers only while it is shielded: no signal handler interrupts it,
 * and it is not cancelled. It also has the C locale, in which strerror() loads no catalogue. */
struct marker_shield {
    sigset_t signals;
    int cancel_state;
    locale_t locale;
};

struct marker_shield marker_shield_raise(void);
void marker_shield_lower(struct marker_shield shield);

/* The same in every process, for a tag and the numbers that say which of its things is meant. */
uint64_t marker_key(const char *tag, int set, int kind, int number);

/* "the region TAG WHAT". A mistake in a loop must not flood the job's output, so it falls silent.
 */
void marker_complain(const char *tag, const char *what);
void marker_warn_if_incomplete(const char *tag, bool has_calls, bool is_running);

/* Where a process's results go. */
struct marker_output {
    const char *path;   /* where there is no folder */
    const char *folder; /* the tool's, which has a file for each process; or NULL */
    int64_t start_ns; /* tells apart processes of one number, in turn or in different containers */
};

/* Makes both absolute, since the program may change its folder before it ends. */
int marker_output_open(struct marker_output *output, const char *path, const char *folder,
                       struct arena *arena, struct error *err);
/* At the first region. The tool reads no draft, so it never sees half a file. One that is left
 * behind tells it that this process's results are missing. */
void marker_begin_draft(const struct marker_output *output);
/* Works in the arena of the results. */
int marker_write(const struct marker_output *output, struct marker_results *results,
                 size_t column_count, size_t set_count, struct error *err);
