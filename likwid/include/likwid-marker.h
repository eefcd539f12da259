/* The Marker API: counts for named regions of a program that runs under `likwid-perfctr -m`.
 * The macros call the library if LIKWID_PERFMON is defined, or for GPUs LIKWID_NVMON, and are empty
 * otherwise. */
#ifndef LIKWID_MARKER_H
#define LIKWID_MARKER_H

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* A region's totals belong to the calling thread and the active event set. Any thread may call
 * anything at any time. A result is 0 or -errno: -EFAULT while the markers are not active, and for
 * a region that is unknown or in the wrong state. */

/* Reads the environment that `-m` sets. Without it, the program runs on unmeasured. */
void likwid_markerInit(void);
/* Optional: opens the thread's counters ahead of time, and pins it if LIKWID_PIN is set. */
void likwid_markerThreadInit(void);
/* Optional: does the work of a region's first start ahead of time. */
int likwid_markerRegisterRegion(const char *regionTag);
int likwid_markerStartRegion(const char *regionTag);
int likwid_markerStopRegion(const char *regionTag);
/* The totals so far. *nr_events is the room in `events`, and then the number stored. An unknown
 * value is NaN. Any output may be NULL. */
void likwid_markerGetRegion(const char *regionTag, int *nr_events, double *events, double *time,
                            int *count);
/* Zeroes the totals of a stopped region. */
int likwid_markerResetRegion(const char *regionTag);
/* Makes the next event set the active one, for all threads. */
void likwid_markerNextGroup(void);
/* Writes all threads' results so far. */
int likwid_markerWriteFile(const char *markerfile);
/* Writes the results and ends the measurement, as the program's exit does otherwise. */
void likwid_markerClose(void);

/* The same for the GPUs of `-m -W`. A region belongs to the process, and is on all of those GPUs.
 * Kernels run apart from the host, so synchronise before each start and stop. A call of a region
 * that is shorter than 100 ms has no values. */
int nvmon_markerInit(void);
int nvmon_markerRegisterRegion(const char *regionTag);
int nvmon_markerStartRegion(const char *regionTag);
int nvmon_markerStopRegion(const char *regionTag);
/* Fills events[gpu][event]. Both counts are the room, and then the number stored. */
void nvmon_markerGetRegion(const char *regionTag, int *nr_gpus, int *nr_events, double **events,
                           double *time, int *count);
int nvmon_markerResetRegion(const char *regionTag);
void nvmon_markerNextGroup(void);
int nvmon_markerWriteFile(const char *markerfile);
void nvmon_markerClose(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#ifdef LIKWID_PERFMON
#define LIKWID_MARKER_INIT likwid_markerInit()
#define LIKWID_MARKER_THREADINIT likwid_markerThreadInit()
#define LIKWID_MARKER_REGISTER(tag) likwid_markerRegisterRegion(tag)
#define LIKWID_MARKER_START(tag) likwid_markerStartRegion(tag)
#define LIKWID_MARKER_STOP(tag) likwid_markerStopRegion(tag)
#define LIKWID_MARKER_GET(tag, nevents, events, time, count)                                       \
    likwid_markerGetRegion(tag, nevents, events, time, count)
#define LIKWID_MARKER_RESET(tag) likwid_markerResetRegion(tag)
#define LIKWID_MARKER_SWITCH likwid_markerNextGroup()
#define LIKWID_MARKER_WRITE_FILE(path) likwid_markerWriteFile(path)
#define LIKWID_MARKER_CLOSE likwid_markerClose()
#else
#define LIKWID_MARKER_INIT
#define LIKWID_MARKER_THREADINIT
#define LIKWID_MARKER_REGISTER(tag)
#define LIKWID_MARKER_START(tag)
#define LIKWID_MARKER_STOP(tag)
#define LIKWID_MARKER_GET(tag, nevents, events, time, count)
#define LIKWID_MARKER_RESET(tag)
#define LIKWID_MARKER_SWITCH
#define LIKWID_MARKER_WRITE_FILE(path)
#define LIKWID_MARKER_CLOSE
#endif

#ifdef LIKWID_NVMON
#define NVMON_MARKER_INIT nvmon_markerInit()
#define NVMON_MARKER_REGISTER(tag) nvmon_markerRegisterRegion(tag)
#define NVMON_MARKER_START(tag) nvmon_markerStartRegion(tag)
#define NVMON_MARKER_STOP(tag) nvmon_markerStopRegion(tag)
#define NVMON_MARKER_GET(...) nvmon_markerGetRegion(__VA_ARGS__)
#define NVMON_MARKER_RESET(tag) nvmon_markerResetRegion(tag)
#define NVMON_MARKER_SWITCH nvmon_markerNextGroup()
#define NVMON_MARKER_WRITE_FILE(path) nvmon_markerWriteFile(path)
#define NVMON_MARKER_CLOSE nvmon_markerClose()
#else
#define NVMON_MARKER_INIT
#define NVMON_MARKER_REGISTER(tag)
#define NVMON_MARKER_START(tag)
#define NVMON_MARKER_STOP(tag)
#define NVMON_MARKER_GET(...)
#define NVMON_MARKER_RESET(tag)
#define NVMON_MARKER_SWITCH
#define NVMON_MARKER_WRITE_FILE(path)
#define NVMON_MARKER_CLOSE
#endif
#define NVMON_MARKER_THREADINIT

/* Their names in LIKWID 5.2. */
#define LIKWID_NVMARKER_INIT NVMON_MARKER_INIT
#define LIKWID_NVMARKER_THREADINIT NVMON_MARKER_THREADINIT
#define LIKWID_NVMARKER_REGISTER(tag) NVMON_MARKER_REGISTER(tag)
#define LIKWID_NVMARKER_START(tag) NVMON_MARKER_START(tag)
#define LIKWID_NVMARKER_STOP(tag) NVMON_MARKER_STOP(tag)
#define LIKWID_NVMARKER_GET(...) NVMON_MARKER_GET(__VA_ARGS__)
#define LIKWID_NVMARKER_RESET(tag) NVMON_MARKER_RESET(tag)
#define LIKWID_NVMARKER_SWITCH NVMON_MARKER_SWITCH
#define LIKWID_NVMARKER_WRITE_FILE(path) NVMON_MARKER_WRITE_FILE(path)
#define LIKWID_NVMARKER_CLOSE NVMON_MARKER_CLOSE

/* AMD's GPUs have no markers, but sources that use them still compile. */
#define ROCMON_MARKER_INIT
#define ROCMON_MARKER_THREADINIT
#define ROCMON_MARKER_REGISTER(tag)
#define ROCMON_MARKER_START(tag)
#define ROCMON_MARKER_STOP(tag)
#define ROCMON_MARKER_GET(...)
#define ROCMON_MARKER_RESET(tag)
#define ROCMON_MARKER_SWITCH
#define ROCMON_MARKER_WRITE_FILE(path)
#define ROCMON_MARKER_CLOSE

#endif
