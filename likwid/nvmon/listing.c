/* The groups and the events of GPUs. */
#include "collectors/gpu/counters.h"
#include "likwid/perfmon/state.h"

#include <likwid.h>
#include <stdlib.h>

int nvmon_getGroups(int gpu, char ***names, char ***summaries, char ***texts)
{
    return gpu < 0 ? -EINVAL : perfmon_list_groups(__func__, true, names, summaries, texts);
}

int nvmon_returnGroups(int count, char **names, char **summaries, char **texts)
{
    perfmon_returnGroups(count, names, summaries, texts);
    return 0;
}

int nvmon_getEventsOfGpu(int gpu, NvmonEventList_t *list)
{
    struct {
        NvmonEventList list;
        NvmonEventListEntry events[GPU_COUNTER_COUNT];
    } * block;

    if (gpu < 0 || !list)
        return -EINVAL;
    if (!(block = malloc(sizeof *block)))
        return -ENOMEM;
    for (size_t i = 0; i < GPU_COUNTER_COUNT; i++)
        block->events[i] = (NvmonEventListEntry){ (char *)gpu_counters[i].name,
                                                  (char *)gpu_counters[i].help, (char *)"GPU" };
    block->list = (NvmonEventList){ GPU_COUNTER_COUNT, block->events };
    *list = &block->list;
    return 0;
}

void nvmon_returnEventsOfGpu(NvmonEventList_t list)
{
    free(list);
}
