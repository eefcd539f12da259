/* Measuring NVIDIA GPUs through NVML. Include likwid.h, not this file.
 *
 * The calls mirror those of likwid-perfmon.h. A `gpu` is an index into the list that nvmon_init()
 * was given. What is unknown is NaN, as is every value of an interval under 100 ms. */
#ifndef LIKWID_NVMON_H
#define LIKWID_NVMON_H

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

void nvmon_setVerbosity(int level);

/* Takes CUDA's device numbers, and loads NVML. A second call keeps the first list. */
int nvmon_init(int count, const int *gpus);
/* Takes a group's name or EVENT:GPU0,...; NULL takes LIKWID_NVMON_EVENTS. Returns the set's id. */
int nvmon_addEventSet(const char *text);
void nvmon_finalize(void);

int nvmon_setupCounters(int set);
int nvmon_switchActiveGroup(int set);
/* Where a GPU fails, these return -(gpu + 1), and the others are measured all the same. */
int nvmon_startCounters(void);
int nvmon_readCounters(void);
int nvmon_stopCounters(void);

/* Energy and errors are totals. Every other event is a mean over the time. */
double nvmon_getResult(int set, int event, int gpu);
double nvmon_getLastResult(int set, int event, int gpu);
double nvmon_getMetric(int set, int metric, int gpu);
double nvmon_getLastMetric(int set, int metric, int gpu);
double nvmon_getTimeOfGroup(int set); /* in seconds */
double nvmon_getLastTimeOfGroup(int set);
double nvmon_getTimeToLastReadOfGroup(int set); /* from the latest start */

int nvmon_getNumberOfGroups(void);
int nvmon_getIdOfActiveGroup(void); /* -1 before the first setup */
int nvmon_getNumberOfGPUs(void);
int nvmon_getNumberOfEvents(int set);
int nvmon_getNumberOfMetrics(int set);

/* NULL for an id that does not exist. */
char *nvmon_getEventName(int set, int event);
char *nvmon_getCounterName(int set, int event);
char *nvmon_getMetricName(int set, int metric);
char *nvmon_getGroupName(int set);
char *nvmon_getGroupInfoShort(int set);
char *nvmon_getGroupInfoLong(int set);

/* The lists are the same for every GPU, and need no nvmon_init(). */
int nvmon_getGroups(int gpu, char ***names, char ***summaries, char ***texts);
int nvmon_returnGroups(int count, char **names, char **summaries, char **texts);

typedef struct {
    char *name, *desc, *limit; /* the limit is the family of counters: "GPU" */
} NvmonEventListEntry;

typedef struct {
    int numEvents;
    NvmonEventListEntry *events;
} NvmonEventList, *NvmonEventList_t;

int nvmon_getEventsOfGpu(int gpu, NvmonEventList_t *list);
void nvmon_returnEventsOfGpu(NvmonEventList_t list);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
