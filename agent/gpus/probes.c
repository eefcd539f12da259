#include "agent/gpus/probes.h"

#include "agent/schedule.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* A sample that took longer has no one time at which it was taken. */
#define LONGEST_SAMPLE_NS NS_PER_S

static void close_gpu(struct gpu_probe *probe)
{
    gpu_sample_free(probe->gpu, &probe->before);
    gpu_sample_free(probe->gpu, &probe->after);
    gpu_close(probe->gpu);
    probe->gpu = NULL;
}

static void release_probes(struct gpu_probes *probes)
{
    if (!probes || atomic_fetch_sub(&probes->references, 1) > 1)
        return;
    for (int i = 0; i < probes->count; i++) {
        close_gpu(&probes->items[i]);
        buffer_free(&probes->items[i].scratch);
    }
    gpu_list_close(probes->list);
    free(probes);
}

static int take_sample(struct gpu_probe *probe)
{
    const struct system_ops *os = probe->owner->os;
    struct gpu_reading *reading = &probe->reading;
    const struct gpu_sample spare = probe->before;

    probe->before = probe->after;
    probe->after = spare;

    int rc = gpu_sample_take(probe->gpu, probe->wanted, &probe->after, &reading->reason);
    bool was_slow = os->monotonic_ns(os) - probe->after.monotonic_ns > LONGEST_SAMPLE_NS;

    probe->before.is_taken &= !probe->needs_baseline && !was_slow;
    gpu_values_between(probe->gpu, &probe->before, &probe->after, reading->values);
    memcpy(reading->totals, probe->after.values, sizeof reading->totals);
    reading->seconds = probe->before.is_taken
                           ? ns_to_seconds(probe->after.monotonic_ns - probe->before.monotonic_ns)
                           : (double)NAN;
    probe->after.is_taken &= !was_slow;
    return rc;
}

static void find_users(struct gpu_probe *probe)
{
    const struct job_places places = { NULL, probe->proc_root, probe->pbs_prefix };
    struct gpu_processes processes;
    struct error unknown;

    if (probe->scratch.failed)
        buffer_free(&probe->scratch);
    if (!gpu_list_processes(probe->gpu, &processes, &unknown))
        gpu_users_find(&probe->reading.users, &processes, probe->owner->os, &places,
                       &probe->scratch);
}

/* A GPU that fails is opened anew, but ever more rarely: the driver may try to start it each time,
 * and write to the kernel's log. */
static void read_gpu(void *state)
{
    struct gpu_probe *probe = state;
    struct gpu_reading *reading = &probe->reading;

    if (!probe->failures || is_turn_to_retry(probe->failures)) {
        int rc = probe->gpu ? 0
                            : gpu_open(probe->owner->list, reading->identity.index, &probe->gpu,
                                       &reading->reason);
        if (!rc) {
            reading->identity = *gpu_identity(probe->gpu);
            rc = take_sample(probe);
        }
        reading->state = gpu_state_after(rc);
    }
    reading->users.is_known = false;
    if (reading->state == GPU_MEASURING && probe->wants_users)
        find_users(probe);
    probe->failures = gpu_state_is_fault(reading->state) ? probe->failures + 1 : 0;
    if (probe->failures)
        close_gpu(probe);
    probe->needs_baseline = false;
}

static void release_probe(void *state)
{
    release_probes(((struct gpu_probe *)state)->owner);
}

int gpu_probe_start(struct gpu_probes *probes, int index, struct gpu_probe **probe,
                    struct worker **worker, struct error *err)
{
    static const struct worker_ops ops = { "gpu", read_gpu, release_probe };
    int rc = worker_start(probes->os, &ops, &probes->items[index], worker, err);

    if (!rc) {
        probes->references++;
        *probe = &probes->items[index];
    }
    return rc;
}

/* Takes over the list, except when memory runs out. */
static struct gpu_probes *new_probes(const struct gpu_finder *finder, struct gpu_list *list)
{
    int count = gpu_list_count(list);
    struct gpu_probes *probes = calloc(1, sizeof *probes + (size_t)count * sizeof *probes->items);

    if (!probes)
        return NULL;
    probes->count = count;
    probes->references = 1;
    probes->os = finder->os;
    probes->list = list;
    for (int i = 0; i < count; i++) {
        probes->items[i].owner = probes;
        probes->items[i].reading.identity = (struct gpu_identity){ i, finder->vendor };
    }
    return probes;
}

/* Opening a driver that is open already is cheap, and disturbs nobody. A shorter list is ignored,
 * so that a GPU which has gone shows as lost, and no other takes its number. */
static void find_gpus(void *state)
{
    struct gpu_finder *finder = state;
    struct gpu_list *list = NULL;

    if (finder->must_reopen) {
        workers_await_release(finder->os); /* a driver starts afresh only once all have let go */
        release_probes(finder->probes);
        finder->probes = NULL;
    }
    if (!gpu_list_open(finder->os, 1u << finder->vendor, &list, &finder->failure) &&
        (!finder->probes || finder->probes->count < gpu_list_count(list))) {
        struct gpu_probes *probes = new_probes(finder, list);

        if (probes) {
            release_probes(finder->probes);
            finder->probes = probes;
            finder->are_new = true;
            list = NULL;
        } else {
            (void)error_no_memory(&finder->failure);
        }
    }
    gpu_list_close(list);
    finder->must_reopen = false;
    finder->is_done = true;
}

static void release_finder(void *state)
{
    release_probes(((struct gpu_finder *)state)->probes);
    free(state);
}

int gpu_finder_start(const struct system_ops *os, enum gpu_vendor vendor,
                     struct gpu_finder **finder, struct worker **worker, struct error *err)
{
    static const struct worker_ops ops = { "gpu-driver", find_gpus, release_finder };
    struct gpu_finder *state = calloc(1, sizeof *state);

    if (!state)
        return error_no_memory(err);
    *state = (struct gpu_finder){ .os = os, .vendor = vendor };

    int rc = worker_start(os, &ops, state, worker, err);
    if (rc) {
        free(state);
        return rc;
    }
    *finder = state;
    return 0;
}
